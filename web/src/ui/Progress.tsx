import { number } from "../lib/format";

export function Progress({ label, done, total }: { label: string; done: number; total: number }) {
  const figures = `${number(done)} of ${number(total)}`;
  return (
    <div className="text-sm">
      <p className="mb-1 flex justify-between gap-4 text-muted">
        <span>{label}</span>
        {total > 0 && <span className="shrink-0 tabular-nums">{figures}</span>}
      </p>
      <div
        role="progressbar"
        aria-label={label}
        aria-valuenow={done}
        aria-valuemax={total}
        className="h-2 overflow-hidden rounded-full bg-line"
      >
        <div
          className="h-full bg-accent motion-safe:transition-[width]"
          style={{ width: `${total && (100 * done) / total}%` }}
        />
      </div>
    </div>
  );
}
