import { useQuery } from "@tanstack/react-query";
import { api, data } from "./client";

export const useHealth = () =>
  useQuery({
    queryKey: ["health"],
    queryFn: () => data(api.GET("/api/health")),
    refetchInterval: ({ state }) =>
      state.data?.ready && !state.data.memory.index?.pending && !state.error ? 15_000 : 2_000,
  });
