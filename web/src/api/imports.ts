import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { download } from "../lib/download";
import { useAuthor } from "../records/author";
import { api, data } from "./client";

interface Upload {
  files: File[];
  options: object;
  author?: string;
}

function upload({ files, options, author }: Upload, dry_run: boolean) {
  const form = new FormData();
  files.forEach((file) => form.append("files", file));
  form.append("options", JSON.stringify(options));
  const params = { query: { dry_run, author } };
  return data(api.POST("/api/import", { params, body: { files: [] }, bodySerializer: () => form }));
}

export const useImportPreview = () =>
  useMutation({ mutationFn: (chosen: Upload) => upload(chosen, true) });

export function useImport() {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (chosen: Upload) => upload(chosen, false),
    onSuccess: () => void client.invalidateQueries(),
  });
}

export const useDuplicates = () =>
  useQuery({ queryKey: ["duplicates"], queryFn: () => data(api.GET("/api/duplicates")) });

export function useDecideDuplicate() {
  const client = useQueryClient();
  const query = { author: useAuthor() };
  return useMutation({
    mutationFn: (body: { id: string; same: boolean }) =>
      data(api.POST("/api/duplicates", { params: { query }, body })),
    onSettled: () => client.invalidateQueries(),
  });
}

export const useExport = () =>
  useMutation({
    async mutationFn(format: "jsonl" | "csv") {
      const request = api.GET("/api/export", { params: { query: { format } }, parseAs: "blob" });
      download(await data(request), `incidents.${format}`);
    },
  });

export const useSources = (incident: string) =>
  useQuery({
    queryKey: ["sources", incident],
    queryFn: () => data(api.GET("/api/sources", { params: { query: { incident } } })),
  });
