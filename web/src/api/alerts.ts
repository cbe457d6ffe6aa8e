import { useQuery } from "@tanstack/react-query";
import { api, data } from "./client";

export const ALERTS_A_PAGE = 200;

/** A page of an incident's alerts. `version` is anything that changes when they do. */
export const useAlerts = (id: string, q: string, offset: number, version: unknown) =>
  useQuery({
    queryKey: ["live", id, "alerts", q, offset, version],
    queryFn: () =>
      data(
        api.GET("/api/incidents/{id}/alerts", {
          params: { path: { id }, query: { q, offset, limit: ALERTS_A_PAGE } },
        }),
      ),
    enabled: Boolean(q || offset), // the first page comes with the incident
    placeholderData: (earlier) => earlier,
  });
