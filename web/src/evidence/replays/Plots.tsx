import type { ReplayReport, Schemas } from "../../api/types";
import { count, number, percent } from "../../lib/format";
import { Section } from "../../ui/Page";
import { points, pValue, span } from "../terms";
import { IntervalPlot, type PlotRow } from "./IntervalPlot";

const RATES = [0, 0.25, 0.5, 0.75, 1];

function scoreRow(name: string, score: Schemas["Score"]): PlotRow {
  const { correct, total, rate, interval } = score;
  const range = interval && ` (${percent(interval.low)} to ${percent(interval.high)})`;
  return {
    name,
    figures: (
      <>
        {number(correct)} of {number(total)}
        <span className="text-muted">{range}</span>
      </>
    ),
    value: rate,
    interval,
    strong: name === "memory",
  };
}

export function ArmsPlot({ report }: { report: ReplayReport }) {
  const rows = Object.entries(report.arms).map(([name, arm]) => ({
    ...scoreRow(name, arm),
    about: arm.description,
  }));
  return (
    <>
      <IntervalPlot rows={rows} ticks={RATES} format={percent} />
      {Object.entries(report.not_run).map(([name, reason]) => (
        <p key={name} className="text-sm text-muted">
          <span className="font-semibold">{name}</span> was not run: {reason}
        </p>
      ))}
    </>
  );
}

export function AnyCausePlot({ report }: { report: ReplayReport }) {
  const rows = Object.entries(report.arms).flatMap(([name, { any_cause }]) =>
    any_cause ? [scoreRow(name, any_cause)] : [],
  );
  if (!rows.length) return null;
  return (
    <Section title="Right by any of its three causes" aside="Mean over events, with a 95% interval">
      <IntervalPlot rows={rows} ticks={RATES} format={percent} />
    </Section>
  );
}

export function EffectsPlot({ report }: { report: ReplayReport }) {
  if (!report.effect) return null;
  const effects = [[report.baseline, report.effect] as const, ...Object.entries(report.secondary)];
  const rows = effects.map(([name, effect], index) => ({
    name: `against ${name}`,
    figures: (
      <>
        {points(effect.difference)} <span className="text-muted">({span(effect.interval)})</span>
      </>
    ),
    about:
      index === 0
        ? `Decides the verdict. ${count(effect.events, "event")}, ${pValue(effect.p)}`
        : `Secondary. ${pValue(effect.p_adjusted)} after correction`,
    value: effect.difference,
    interval: effect.interval,
    strong: index === 0,
  }));
  return (
    <Section
      title="What memory gains, in points"
      aside={`Shaded: too small to matter (±${Number((report.margin * 100).toFixed(2))})`}
    >
      <IntervalPlot
        rows={rows}
        ticks={[-1, -0.5, 0, 0.5, 1]}
        format={points}
        margin={report.margin}
      />
    </Section>
  );
}

export function GrowthPlot({ report }: { report: ReplayReport }) {
  if (report.growth.length < 2) return null;
  const rows = report.growth.flatMap(({ smallest, largest, arms }) => {
    const size = smallest === largest ? number(largest) : `${number(smallest)}–${number(largest)}`;
    return ["memory", report.baseline].flatMap((name) => {
      const score = arms[name];
      return score ? [{ ...scoreRow(name, score), name: `${size} remembered, ${name}` }] : [];
    });
  });
  return (
    <Section title="As memory grows" aside="Other cases in each step, so read it with care">
      <IntervalPlot rows={rows} ticks={RATES} format={percent} />
    </Section>
  );
}
