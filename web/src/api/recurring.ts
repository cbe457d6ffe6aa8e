import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Query } from "./types";

export const useRecurring = (query: Query<"/api/recurring">) =>
  useQuery({
    queryKey: ["recurring", query],
    queryFn: () => data(api.GET("/api/recurring", { params: { query } })),
    placeholderData: keepPreviousData,
  });
