import { useQuery } from "@tanstack/react-query";
import { api, data } from "./client";

const keys = { all: ["trials"], one: (id: string) => ["trial", id] };

export const useTrials = () =>
  useQuery({ queryKey: keys.all, queryFn: () => data(api.GET("/api/trials")) });

export const useTrial = (id: string) =>
  useQuery({
    queryKey: keys.one(id),
    queryFn: () => data(api.GET("/api/trials/{id}", { params: { path: { id } } })),
  });
