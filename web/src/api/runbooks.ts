import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api, data } from "./client";

const keys = { all: ["runbooks"], one: (id: string) => ["runbook", id] };

export const useRunbooks = () =>
  useQuery({ queryKey: keys.all, queryFn: () => data(api.GET("/api/runbooks")) });

export const useRunbook = (id: string) =>
  useQuery({
    queryKey: keys.one(id),
    queryFn: () => data(api.GET("/api/runbooks/{id}", { params: { path: { id } } })),
  });

export function useImportRunbooks(author?: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn({ files, service }: { files: File[]; service: string }) {
      const form = new FormData();
      files.forEach((file) => form.append("files", file));
      form.append("service", service);
      const request = { params: { query: { author } }, body: { files: [], service } };
      return data(api.POST("/api/runbooks", { ...request, bodySerializer: () => form }));
    },
    onSuccess: () => client.invalidateQueries(),
  });
}

export function useDeleteRunbook(id: string, onDeleted: () => void) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: () => data(api.DELETE("/api/runbooks/{id}", { params: { path: { id } } })),
    onSuccess() {
      onDeleted();
      void client.invalidateQueries({ queryKey: keys.all });
    },
  });
}
