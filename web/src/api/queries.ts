import { QueryClient, skipToken, useQuery } from "@tanstack/react-query";
import { api, data } from "./client";

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so the browser's idea of being offline says nothing.
    queries: { retry: false, networkMode: "always", refetchOnWindowFocus: false },
    mutations: { networkMode: "always" },
  },
});

export const useHealth = () =>
  useQuery({
    queryKey: ["health"],
    queryFn: () => data(api.GET("/api/health")),
    refetchInterval: ({ state }) =>
      state.data?.ready && !state.data.memory.index?.pending && !state.error ? 15_000 : 2_000,
  });

export function useServices(): string[] {
  const { data: services } = useQuery({
    queryKey: ["services"],
    queryFn: () => data(api.GET("/api/services")),
  });
  return services?.slice(0, 500).map(({ name }) => name) ?? [];
}

export const useSaved = (id: string | undefined) =>
  useQuery({
    queryKey: ["diagnosis", id],
    queryFn: id
      ? () => data(api.GET("/api/diagnoses/{id}", { params: { path: { id } } }))
      : skipToken,
  });

export const useIncident = (id: string | undefined) =>
  useQuery({
    queryKey: ["incident", id],
    queryFn: id
      ? () => data(api.GET("/api/incidents/{id}", { params: { path: { id } } }))
      : skipToken,
  });
