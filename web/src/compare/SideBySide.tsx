import { Brain, CircleOff, type LucideIcon } from "lucide-react";
import type { Comparison } from "../api/types";
import { Advice } from "../diagnosis/Advice";
import { cost } from "../diagnosis/ExchangeView";
import { ModelFailure } from "../diagnosis/Failure";

/** The two lists of causes, in two columns where there is room. */
export function SideBySide({ comparison }: { comparison: Comparison }) {
  return (
    <div className="grid items-start gap-4 md:grid-cols-2">
      <Arm comparison={comparison} arm="with_memory" name="With memory" icon={Brain} />
      <Arm comparison={comparison} arm="without_memory" name="Without memory" icon={CircleOff} />
    </div>
  );
}

interface ArmProps {
  comparison: Comparison;
  arm: "with_memory" | "without_memory";
  name: string;
  icon: LucideIcon;
}

function Arm({ comparison, arm, name, icon: Icon }: ArmProps) {
  const [answer, exchange] = [comparison[arm], comparison[`${arm}_exchange`]];
  const id = `${comparison.id ?? comparison.created_at}.${arm}`;
  return (
    <section aria-label={name} className="min-w-0 space-y-2">
      <h2 className="flex items-center gap-2 font-semibold">
        <Icon aria-hidden className="size-4 text-accent" />
        {name}
      </h2>
      {answer.error && <ModelFailure failure={answer.error} />}
      {(!answer.error || answer.avoid.length > 0) && (
        <Advice id={id} answer={answer} precedents={comparison.precedents} />
      )}
      {exchange && !comparison.recorded && (
        <p className="text-xs text-muted">
          {exchange.model} · {cost(exchange)}
        </p>
      )}
    </section>
  );
}
