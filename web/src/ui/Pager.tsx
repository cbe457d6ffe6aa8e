import { ChevronLeft, ChevronRight } from "lucide-react";
import { number } from "../lib/format";
import { Button } from "./Button";

interface Props {
  offset: number;
  size: number;
  total: number;
  onChange: (offset: number) => void;
}

export function Pager({ offset, size, total, onChange }: Props) {
  if (total <= size && offset === 0) return null;
  return (
    <nav aria-label="Pages" className="flex items-center justify-between gap-2 text-sm text-muted">
      <Button
        icon={ChevronLeft}
        disabled={offset === 0}
        onClick={() => onChange(Math.max(0, offset - size))}
      >
        Previous
      </Button>
      <span className="text-center tabular-nums">
        {number(Math.min(offset + 1, total))}–{number(Math.min(offset + size, total))} of{" "}
        {number(total)}
      </span>
      <Button disabled={offset + size >= total} onClick={() => onChange(offset + size)}>
        Next
        <ChevronRight aria-hidden className="size-4" />
      </Button>
    </nav>
  );
}
