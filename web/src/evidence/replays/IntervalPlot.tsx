import type { ReactNode } from "react";
import type { Schemas } from "../../api/types";

export interface PlotRow {
  name: string;
  about?: string;
  /** The figures in words, so that nobody needs the drawing. */
  figures: ReactNode;
  value: number | null;
  interval: Schemas["Interval"] | null;
  strong?: boolean;
}

interface Props {
  rows: PlotRow[];
  /** The labelled places on the axis, from its start to its end. */
  ticks: number[];
  format: (tick: number) => string;
  /** Shades this far on both sides of zero. */
  margin?: number;
}

const ROW = "grid gap-x-4 sm:grid-cols-[minmax(0,2fr)_minmax(0,3fr)]";

/** A dot and its interval for each row, on one axis. */
export function IntervalPlot({ rows, ticks, format, margin }: Props) {
  const start = Math.min(...ticks);
  const end = Math.max(...ticks);
  const at = (value: number) =>
    (100 * (Math.min(end, Math.max(start, value)) - start)) / (end - start);
  const stretch = (low: number, high: number) => ({
    left: `${at(low)}%`,
    width: `${at(high) - at(low)}%`,
  });
  return (
    <div>
      <ul>
        {rows.map(({ name, about, figures, value, interval, strong }) => (
          <li key={name} className={ROW}>
            <div className="py-1.5 text-sm">
              <span className="font-semibold">{name}</span>{" "}
              <span className="tabular-nums">{figures}</span>
              {about && <p className="text-xs text-muted">{about}</p>}
            </div>
            <div
              aria-hidden
              className={`relative mx-4 min-h-7 ${strong ? "text-accent" : "text-muted"}`}
            >
              {margin && (
                <div className="absolute inset-y-0 bg-well" style={stretch(-margin, margin)} />
              )}
              {ticks.map((tick) => (
                <div
                  key={tick}
                  className={`absolute inset-y-0 border-l ${margin && tick === 0 ? "border-edge" : ""}`}
                  style={{ left: `${at(tick)}%` }}
                />
              ))}
              {interval && (
                <div
                  className="absolute top-1/2 h-1 -translate-y-1/2 rounded-full bg-current opacity-60"
                  style={stretch(interval.low, interval.high)}
                />
              )}
              {value !== null && (
                <div
                  className="absolute top-1/2 size-3 -translate-1/2 rounded-full bg-current ring-2 ring-card"
                  style={{ left: `${at(value)}%` }}
                />
              )}
            </div>
          </li>
        ))}
      </ul>
      <div aria-hidden className={ROW}>
        <div className="relative mx-4 h-5 text-xs whitespace-nowrap text-muted sm:col-start-2">
          {ticks.map((tick) => (
            <span
              key={tick}
              className="absolute top-1 -translate-x-1/2"
              style={{ left: `${at(tick)}%` }}
            >
              {format(tick)}
            </span>
          ))}
        </div>
      </div>
    </div>
  );
}
