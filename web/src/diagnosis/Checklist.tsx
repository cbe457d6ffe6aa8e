import { Checkbox } from "../ui/Field";
import { Advised } from "./Advised";
import { useTicks } from "./ticks";

/** The further steps of a fix, to tick off. */
export function Checklist({ diagnosisId, steps }: { diagnosisId: string; steps: string[] }) {
  const { done, tick } = useTicks(diagnosisId);
  return (
    <ol aria-label="Steps">
      {steps.map((step, index) => (
        <li key={index}>
          <Checkbox checked={done.includes(index)} onChange={(on) => tick(index, on)}>
            <div className={done.includes(index) ? "text-muted line-through" : ""}>
              <Advised text={step} />
            </div>
          </Checkbox>
        </li>
      ))}
    </ol>
  );
}
