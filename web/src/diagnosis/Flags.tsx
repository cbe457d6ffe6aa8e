import { TriangleAlert } from "lucide-react";
import type { Flag } from "../api/types";
import { TONES } from "../ui/Badge";

export function Flags({ flags = [] }: { flags?: Pick<Flag, "kind" | "message">[] }) {
  if (!flags.length) return null;
  return (
    <ul aria-label="What the checks found" className="mt-1.5 space-y-1">
      {flags.map((flag, index) => (
        <li
          key={index}
          className={`flex gap-1.5 rounded-md px-2 py-1 text-[0.8125rem] leading-snug ${TONES[flag.kind === "failed_remedy" ? "bad" : "warn"]}`}
        >
          <TriangleAlert aria-hidden className="mt-0.5 size-3.5 shrink-0" />
          <span className="min-w-0">{flag.message}</span>
        </li>
      ))}
    </ul>
  );
}
