import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { download } from "../lib/download";
import { load, save } from "../lib/storage";
import { useAuthor } from "../records/author";
import { randomId } from "./retries";
import { api, data } from "./client";
import type { Body, Query, Schemas } from "./types";

const keys = {
  all: ["replays"],
  plan: (design: Query<"/api/plan">) => ["plan", design],
  one: (id: string) => ["replay", id],
  report: (id: string) => ["report", id],
  case: (id: string, name: string) => ["case", id, name],
  grading: (id: string) => ["grading", id],
  grades: (id: string) => ["grades", id],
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
    mutationFn: (body: { max_tokens?: number | null; retry_failed?: boolean }) =>
      data(api.POST("/api/replays/{id}/resume", { ...at(id), body })),
    onSuccess: () => client.invalidateQueries({ queryKey: keys.one(id) }),
  });
}

export const useDownloadRequests = (id: string) =>
  useMutation({
    async mutationFn() {
      const file = await data(
        api.GET("/api/replays/{id}/requests.jsonl", { ...at(id), parseAs: "blob" }),
      );
      download(file, `requests-${id}.jsonl`);
    },
  });

export function useSendReplies(id: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn(files: File[]) {
      const form = new FormData();
      files.forEach((file) => form.append("files", file));
      const request = { ...at(id), body: { files: [] }, bodySerializer: () => form };
      return data(api.POST("/api/replays/{id}/replies", request));
    },
    onSuccess: (status) => client.setQueryData(keys.one(id), status),
  });
}

export const useDeleteReplay = (id: string, leave: () => unknown) =>
  useMutation({
    mutationFn: () => data(api.DELETE("/api/replays/{id}", at(id))),
    onSuccess: leave,
  });

export const useReplayReport = (id: string, enabled: boolean) =>
  useQuery({
    queryKey: keys.report(id),
    queryFn: () => data(api.GET("/api/replays/{id}/report", at(id))),
    enabled,
    gcTime: 0, // grades given elsewhere change it, and an old one would flash first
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

// The server offers each grader other answers, and this tells apart those who give no name.
const tab = load<string>("grader") ?? randomId();
save("grader", tab);

export function useGrading(id: string) {
  const query = { author: useAuthor(), tab };
  return useQuery({
    queryKey: keys.grading(id),
    queryFn: () => data(api.GET("/api/replays/{id}/grading", { params: { path: { id }, query } })),
  });
}

export const useGrades = (id: string, offset: number, limit: number) =>
  useQuery({
    queryKey: [...keys.grades(id), offset],
    queryFn: () =>
      data(
        api.GET("/api/replays/{id}/grades", { params: { path: { id }, query: { offset, limit } } }),
      ),
  });

function useGradingChange<T>(
  id: string,
  send: (given: T, query: { author?: string; tab: string }) => Promise<Schemas["HumanGrading"]>,
) {
  const query = { author: useAuthor(), tab };
  const client = useQueryClient();
  return useMutation({
    mutationFn: (given: T) => send(given, query),
    // Someone else may have graded it.
    onError: () => client.invalidateQueries({ queryKey: keys.grading(id) }),
    onSuccess(next) {
      client.setQueryData(keys.grading(id), next);
      client.removeQueries({ queryKey: keys.one(id) });
      void client.invalidateQueries({ queryKey: keys.grades(id) });
    },
  });
}

export const useGrade = (id: string) =>
  useGradingChange(id, (body: Body<"/api/replays/{id}/grading">, query) =>
    data(api.POST("/api/replays/{id}/grading", { params: { path: { id }, query }, body })),
  );

export const useUndoGrade = (id: string) =>
  useGradingChange(id, (item: string, query) =>
    data(api.DELETE("/api/replays/{id}/grades/{item}", { params: { path: { id, item }, query } })),
  );

export function useChooseGrader(id: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (body: Schemas["GraderChoice"]) =>
      data(api.PUT("/api/replays/{id}/grader", { ...at(id), body })),
    onSuccess: () => client.invalidateQueries(),
  });
}
