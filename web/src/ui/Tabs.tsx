import { NavLink } from "react-router";
import { useMayOpen } from "../access/pages";

/** Links to the sibling pages of a feature, as `{address: label}`. */
export function Tabs({ label, pages }: { label: string; pages: Record<string, string> }) {
  const mayOpen = useMayOpen();
  return (
    <nav aria-label={label} className="flex flex-wrap gap-x-5 border-b text-sm font-medium">
      {Object.entries(pages)
        .filter(([to]) => mayOpen(to))
        .map(([to, name]) => (
          <NavLink
            key={to}
            to={to}
            end
            className="-mb-px border-b-2 border-transparent py-2 whitespace-nowrap text-muted hover:text-ink aria-[current]:border-accent aria-[current]:text-ink"
          >
            {name}
          </NavLink>
        ))}
    </nav>
  );
}
