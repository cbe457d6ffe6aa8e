import { skipToken, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Analysis, Comparison, SentSeen } from "./types";

const keys = {
  saved: (id: string | undefined) => ["diagnosis", id],
  presets: ["presets"],
};

export const useSaved = (id: string | undefined) =>
  useQuery({
    queryKey: keys.saved(id),
    queryFn: id
      ? () => data(api.GET("/api/diagnoses/{id}", { params: { path: { id } } }))
      : skipToken,
  });

export const usePresets = () =>
  useQuery({ queryKey: keys.presets, queryFn: () => data(api.GET("/api/presets")) });

export const usePrecedents = () =>
  useMutation({ mutationFn: (body: SentSeen) => data(api.POST("/api/precedents", { body })) });

/** Asks for a diagnosis or a comparison. Its own page then opens without another request. */
export function useAsk(kind: "analysis" | "comparison") {
  const client = useQueryClient();
  return useMutation<Analysis | Comparison, Error, SentSeen>({
    mutationFn: (body) =>
      kind === "analysis"
        ? data(api.POST("/api/incidents/analyze", { body }))
        : data(api.POST("/api/incidents/compare", { body })),
    onSuccess(saved) {
      if (saved.id) client.setQueryData(keys.saved(saved.id), saved);
    },
  });
}
