import {
  keepPreviousData,
  skipToken,
  useMutation,
  useQuery,
  useQueryClient,
} from "@tanstack/react-query";
import { api, ApiError, data } from "./client";
import type { Body, Query } from "./types";

const keys = {
  one: (id: string | undefined) => ["incident", id],
  revisions: (id: string, offset: number, limit: number) => ["revisions", id, offset, limit],
  asOf: (id: string, number: number) => ["as-of", id, number],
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

export const useRevisions = (id: string, offset: number, limit: number) =>
  useQuery({
    queryKey: keys.revisions(id, offset, limit),
    queryFn: () =>
      data(
        api.GET("/api/incidents/{id}/revisions", {
          params: { path: { id }, query: { offset, limit } },
        }),
      ),
  });

/** The whole record before a revision, and after it. */
export const useAround = (id: string, revision: number) =>
  useQuery({
    queryKey: keys.asOf(id, revision),
    queryFn() {
      const asOf = (number: number) =>
        data(
          api.GET("/api/incidents/{id}/revisions/{number}", { params: { path: { id, number } } }),
        );
      return Promise.all([asOf(revision - 1), asOf(revision)]);
    },
  });

/** After a conflict, reads the record again, so that the page can show what changed. */
function useRereading() {
  const client = useQueryClient();
  return async (error: Error) => {
    if (error instanceof ApiError && error.status === 409) await client.invalidateQueries();
  };
}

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
  useMutation({
    mutationFn: (resolving: Resolving) => resolve(resolving, true),
    onError: useRereading(),
  });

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
    onError: useRereading(),
    onSuccess() {
      onSaved();
      void client.invalidateQueries();
    },
  });
}

interface Correcting {
  body: Body<"/api/incidents/{id}", "patch">;
  expected_revision: number;
}

export function useCorrect(id: string, author: string | undefined, onSaved: () => unknown) {
  const client = useQueryClient();
  return useMutation({
    mutationFn({ body, expected_revision }: Correcting) {
      const params = { path: { id }, query: { author, expected_revision } };
      return data(api.PATCH("/api/incidents/{id}", { body, params }));
    },
    onError: useRereading(),
    onSuccess(detail) {
      client.setQueryData(keys.one(id), detail);
      return onSaved();
    },
  });
}

type Signed = { author?: string; expected_revision: number };

export function useRetireOrRestore(id: string, query: Signed) {
  const client = useQueryClient();
  const params = { path: { id }, query };
  return useMutation({
    mutationFn: (action: "retire" | "restore") =>
      data(api.POST(`/api/incidents/{id}/${action}`, { params })),
    onError: useRereading(),
    onSuccess: () => client.invalidateQueries(),
  });
}

/** `leave` goes first: the incident's own page would ask for it again, and fail. */
export function useDeleteIncident(id: string, query: Signed, leave: () => unknown) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: () => data(api.DELETE("/api/incidents/{id}", { params: { path: { id }, query } })),
    onError: useRereading(),
    async onSuccess() {
      await leave();
      await client.resetQueries();
    },
  });
}
