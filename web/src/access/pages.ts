import { type Role, useMay } from "../api/access";

/** The pages that are not for viewers. */
export const PAGE_ROLES: Partial<Record<string, Role>> = {
  "/compare": "responder",
  "/resolve": "responder",
  "/history/review": "responder",
  "/history/correct": "responder",
  "/history/import": "responder",
  "/evidence/labels": "responder",
  "/evidence/replays/:id/grading": "responder",
  "/history/connectors": "admin",
  "/tokens": "admin",
};

/** Whether to link to a page. */
export function useMayOpen(): (path: string) => boolean {
  const may = { viewer: true, responder: useMay("responder"), admin: useMay("admin") };
  return (path) => may[PAGE_ROLES[path] ?? "viewer"];
}
