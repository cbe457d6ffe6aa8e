import {
  keepPreviousData,
  skipToken,
  useMutation,
  useQuery,
  useQueryClient,
} from "@tanstack/react-query";
import { api, data } from "./client";
import type { Body, Query } from "./types";

const keys = {
  one: (id: string | undefined) => ["incident", id],
  page: (query: Query<"/api/incidents">) => ["incidents", query],
  services: ["services"],
};

export const useIncident = (id: string | undefined) =>
  useQuery({
    queryKey: keys.one(id),
    queryFn: id
      ? () => data(api.GET("/api/incidents/{id}", { params: { path: { id } } }))
      : skipToken,
  });

export const useIncidents = (query: Query<"/api/incidents">) =>
  useQuery({
    queryKey: keys.page(query),
    queryFn: ({ signal }) => data(api.GET("/api/incidents", { params: { query }, signal })),
    placeholderData: keepPreviousData,
  });

export function useServices(): string[] {
  const { data: services } = useQuery({
    queryKey: keys.services,
    queryFn: () => data(api.GET("/api/services")),
  });
  return services?.slice(0, 500).map(({ name }) => name) ?? [];
}

interface Resolving {
  body: Body<"/api/incidents/resolve">;
  query: Omit<Query<"/api/incidents/resolve", "post">, "dry_run">;
  /** Which precedents were relevant, if any was marked. */
  feedback?: Body<"/api/marks">;
}

const resolve = ({ body, query }: Resolving, dry_run: boolean) =>
  data(api.POST("/api/incidents/resolve", { body, params: { query: { ...query, dry_run } } }));

export const useResolutionPreview = () =>
  useMutation({ mutationFn: (resolving: Resolving) => resolve(resolving, true) });

export function useResolve(onSaved: () => void) {
  const client = useQueryClient();
  return useMutation({
    // Both can be sent twice without harm, so a failure of either is simply tried again.
    async mutationFn(resolving: Resolving) {
      const resolution = await resolve(resolving, false);
      if (resolving.feedback) {
        const params = { query: { author: resolving.query.author } };
        await data(api.POST("/api/marks", { body: resolving.feedback, params }));
      }
      return resolution;
    },
    onSuccess() {
      onSaved();
      void client.invalidateQueries();
    },
  });
}

export function useCorrect(id: string, author: string | undefined, onSaved: () => unknown) {
  const client = useQueryClient();
  const params = { path: { id }, query: { author } };
  return useMutation({
    mutationFn: (body: Body<"/api/incidents/{id}", "patch">) =>
      data(api.PATCH("/api/incidents/{id}", { body, params })),
    onSuccess(detail) {
      client.setQueryData(keys.one(id), detail);
      return onSaved();
    },
  });
}

export function useRetireOrRestore(id: string, author: string | undefined) {
  const client = useQueryClient();
  const params = { path: { id }, query: { author } };
  return useMutation({
    mutationFn: (action: "retire" | "restore") =>
      data(api.POST(`/api/incidents/{id}/${action}`, { params })),
    onSuccess: () => client.invalidateQueries(),
  });
}

/** `leave` goes first: the incident's own page would ask for it again, and fail. */
export function useDeleteIncident(id: string, leave: () => unknown) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: () => data(api.DELETE("/api/incidents/{id}", { params: { path: { id } } })),
    async onSuccess() {
      await leave();
      await client.resetQueries();
    },
  });
}
