import { useSearchParams } from "react-router";

/** A view's filters, kept in the address so that Back and shared links restore them. */
export function useAddressQuery() {
  const [params, setParams] = useSearchParams();
  const get = (name: string) => params.get(name) ?? "";
  /** Empty values are dropped. A change of filter returns to the first page. */
  function set(values: Record<string, string | number>) {
    // From the address itself: `params` lags behind when two changes come in quick succession.
    const next = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries({ offset: 0, ...values })) {
      if (value) next.set(name, String(value));
      else next.delete(name);
    }
    setParams(next, { replace: true, preventScrollReset: true, flushSync: true });
  }
  return { get, set, offset: Math.max(0, Number.parseInt(get("offset")) || 0) };
}
