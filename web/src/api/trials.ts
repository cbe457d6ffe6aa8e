import { useQuery } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Schemas } from "./types";

const keys = { all: ["trials"], one: (id: string) => ["trial", id] };

const REFRESH = 5000;
const running = (report?: Schemas["TrialReport"]) => report?.progress?.state === "running";

export const useTrials = () =>
  useQuery({
    queryKey: keys.all,
    queryFn: () => data(api.GET("/api/trials")),
    refetchInterval: ({ state }) => !!state.data?.items.some(running) && REFRESH,
  });

export const useTrial = (id: string) =>
  useQuery({
    queryKey: keys.one(id),
    queryFn: () => data(api.GET("/api/trials/{id}", { params: { path: { id } } })),
    refetchInterval: ({ state }) => running(state.data) && REFRESH,
  });
