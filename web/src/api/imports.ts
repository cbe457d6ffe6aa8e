import { useMutation, useQueryClient } from "@tanstack/react-query";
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

export function useImport(onStored: () => void) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: (chosen: Upload) => upload(chosen, false),
    onSuccess() {
      onStored();
      void client.invalidateQueries();
    },
  });
}
