const COLOURS = ["text-accent", "text-muted", "text-warn", "text-good", "text-bad", "text-ink"];
const DASHES = [undefined, "6 3", "2 3", "10 3 2 3"];

interface Props {
  curves: [name: string, values: (number | null)[]][];
  /** In each session. */
  runs: number;
}

/** The tables beside it hold the same figures, by session. */
export function Curves({ curves, runs }: Props) {
  const known = curves.flatMap(([, values]) => values.filter((value) => value !== null));
  const steps = curves[0]?.[1].length ?? 0;
  const low = Math.min(0.9, Math.floor(Math.min(1, ...known) * 10) / 10);
  const high = Math.max(low + 0.1, Math.ceil(Math.max(0, ...known) * 10) / 10);
  const point = (value: number | null, at: number) =>
    value === null ? "" : `${at + 0.5},${(high - value) / (high - low)}`;
  const stroke = (at: number) => ({
    fill: "none",
    stroke: "currentColor",
    strokeWidth: 2,
    strokeDasharray: DASHES[at % DASHES.length],
    vectorEffect: "non-scaling-stroke",
    className: COLOURS[at % COLOURS.length],
  });
  return (
    <div aria-hidden className="grid grid-cols-[auto_1fr] gap-x-2 gap-y-1 text-xs text-muted">
      <div className="flex flex-col justify-between whitespace-nowrap">
        <span>{high.toFixed(1)}</span>
        <span>{low.toFixed(1)}</span>
      </div>
      <svg viewBox={`0 0 ${steps} 1`} preserveAspectRatio="none" className="h-56 w-full border-y">
        {curves.map(([name, values], at) => (
          <polyline key={name} points={values.map(point).join(" ")} {...stroke(at)} />
        ))}
      </svg>
      <div className="col-start-2 flex divide-x text-center">
        {Array.from({ length: steps / runs }, (_, at) => (
          <span key={at} className="flex-1 truncate">
            Session {at + 1}
          </span>
        ))}
      </div>
      <div className="col-start-2 mt-2 flex flex-wrap gap-x-4 text-sm text-ink">
        {curves.map(([name], at) => (
          <span key={name} className="flex items-center gap-1.5">
            <svg className="h-2 w-7">
              <line x2="100%" y1="50%" y2="50%" {...stroke(at)} />
            </svg>
            {name}
          </span>
        ))}
      </div>
    </div>
  );
}
