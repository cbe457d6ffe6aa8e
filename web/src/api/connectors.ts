import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { api, data } from "./client";
import type { Schemas } from "./types";

const keys = { all: ["connectors"], one: (name: string) => ["connectors", name] };
const named = (name: string) => ({ params: { path: { name } } });

// Syncs run in the background, so the page keeps asking.
const refetchInterval = 5_000;

export type ConnectorConfig = Schemas["ConnectorConfig-Input"];

export const useConnectors = () =>
  useQuery({
    queryKey: keys.all,
    queryFn: () => data(api.GET("/api/connectors")),
    refetchInterval,
  });

export const useConnector = (name: string) =>
  useQuery({
    queryKey: keys.one(name),
    queryFn: () => data(api.GET("/api/connectors/{name}", named(name))),
    refetchInterval,
  });

export function useAddConnector(author?: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: ({ config, dry_run }: { config: ConnectorConfig; dry_run: boolean }) =>
      data(api.POST("/api/connectors", { params: { query: { author, dry_run } }, body: config })),
    onSuccess: () => client.invalidateQueries({ queryKey: keys.all }),
  });
}

export function useSyncConnector(name: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: () => data(api.POST("/api/connectors/{name}/sync", named(name))),
    onSuccess: () => client.invalidateQueries(),
  });
}

export function useRemoveConnector(name: string) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: () => data(api.DELETE("/api/connectors/{name}", named(name))),
    onSuccess: () => client.invalidateQueries({ queryKey: keys.all, exact: true }),
  });
}
