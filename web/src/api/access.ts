import { useMutation, useQuery } from "@tanstack/react-query";
import { api, data } from "./client";
import { queryClient } from "./queryClient";
import type { components } from "./schema";
import { setToken } from "./token";

export type Role = components["schemas"]["Caller"]["role"];

const ROLES: Role[] = ["viewer", "responder", "admin"];
const TOKENS = ["tokens"];

export const useMe = () =>
  useQuery({ queryKey: ["me"], queryFn: () => data(api.GET("/api/me")), staleTime: 60_000 });

/** Whether to offer what needs this role. A stranger is offered it, and then asked to sign in. */
export function useMay(role: Role): boolean {
  const me = useMe();
  const caller = me.data?.caller;
  return caller ? ROLES.indexOf(caller.role) >= ROLES.indexOf(role) : !me.isPending;
}

export const forgetMe = () => queryClient.invalidateQueries({ queryKey: ["me"] });

export const signInAddress = (next = location.pathname + location.search) =>
  `/auth/login?${new URLSearchParams({ next }).toString()}`;

function leave() {
  setToken(undefined);
  // A new page, so that nothing that was read stays in memory.
  location.assign("/signed-out");
}

export const useSignOut = () =>
  useMutation({ mutationFn: () => data(api.POST("/api/sign-out")), onSuccess: leave });

export const useTokens = () =>
  useQuery({ queryKey: TOKENS, queryFn: () => data(api.GET("/api/tokens")) });

const refreshTokens = () => queryClient.invalidateQueries({ queryKey: TOKENS });

export const useCreateToken = () =>
  useMutation({
    mutationFn: (body: { name: string; role: Role }) => data(api.POST("/api/tokens", { body })),
    onSuccess: refreshTokens,
  });

export const useRevokeToken = ({ isOwn }: { isOwn: boolean }) =>
  useMutation({
    mutationFn: (name: string) =>
      data(api.DELETE("/api/tokens/{name}", { params: { path: { name } } })),
    onSuccess: isOwn ? leave : refreshTokens,
  });
