import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { download } from "../lib/download";
import { api, data } from "./client";
import type { Body, Query } from "./types";

const keys = {
  all: ["replays"],
  plan: (design: Query<"/api/plan">) => ["plan", design],
  one: (id: string) => ["replay", id],
  report: (id: string, answered: number) => ["report", id, answered],
  case: (id: string, name: string) => ["case", id, name],
  grading: (id: string) => ["grading", id],
};

const at = (id: string) => ({ params: { path: { id } } });

export const useReplays = () =>
  useQuery({
    queryKey: keys.all,
    queryFn: () => data(api.GET("/api/replays")),
    refetchInterval: ({ state }) =>
      state.data?.items.some(({ progress }) => progress.state === "running") && 2000,
  });

export const usePlan = (design: Query<"/api/plan">) =>
  useQuery({
    queryKey: keys.plan(design),
    queryFn: ({ signal }) => data(api.GET("/api/plan", { params: { query: design }, signal })),
  });

export const useStartReplay = (onStarted: (id: string) => unknown) =>
  useMutation({
    mutationFn: (body: Body<"/api/replays">) => data(api.POST("/api/replays", { body })),
    onSuccess: ({ id }) => onStarted(id),
  });

export const useReplay = (id: string) =>
  useQuery({
    queryKey: keys.one(id),
    queryFn: () => data(api.GET("/api/replays/{id}", at(id))),
    refetchInterval: ({ state }) => state.data?.progress.state === "running" && 1000,
  });

export const usePauseReplay = (id: string) =>
  useMutation({ mutationFn: () => data(api.POST("/api/replays/{id}/pause", at(id))) });

export function useResumeReplay(id: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (body: { max_tokens: number | null }) =>
      data(api.POST("/api/replays/{id}/resume", { ...at(id), body })),
    onSuccess: () => client.invalidateQueries({ queryKey: keys.one(id) }),
  });
}

export const useDeleteReplay = (id: string, leave: () => unknown) =>
  useMutation({
    mutationFn: () => data(api.DELETE("/api/replays/{id}", at(id))),
    onSuccess: leave,
  });

/** The report as it stands after `answered` answers. */
export const useReplayReport = (id: string, answered: number, enabled: boolean) =>
  useQuery({
    queryKey: keys.report(id, answered),
    queryFn: () => data(api.GET("/api/replays/{id}/report", at(id))),
    enabled,
  });

export const useDownloadReport = (id: string) =>
  useMutation({
    async mutationFn() {
      const page = await data(
        api.GET("/api/replays/{id}/report.html", { ...at(id), parseAs: "blob" }),
      );
      download(page, `replay-${id}.html`);
    },
  });

export const useCase = (id: string, name: string) =>
  useQuery({
    queryKey: keys.case(id, name),
    queryFn: () =>
      data(api.GET("/api/replays/{id}/case", { params: { path: { id }, query: { case: name } } })),
  });

export const useGrading = (id: string) =>
  useQuery({
    queryKey: keys.grading(id),
    queryFn: () => data(api.GET("/api/replays/{id}/grading", at(id))),
  });

export function useGrade(id: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (body: Body<"/api/replays/{id}/grading">) =>
      data(api.POST("/api/replays/{id}/grading", { ...at(id), body })),
    onSuccess: (next) => client.setQueryData(keys.grading(id), next),
  });
}
