import { FlaskConical } from "lucide-react";
import { useReplays } from "../../api/replays";
import { replayPath } from "../../app/paths";
import { capital, count, dayAndTime } from "../../lib/format";
import { Columns } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/States";
import { EvidencePage } from "../EvidencePage";
import { RunCard } from "../RunCard";
import { VERDICTS } from "../terms";
import { NewReplay } from "./NewReplay";

export function ReplaysPage() {
  const replays = useReplays();
  return (
    <EvidencePage>
      <Columns side={<NewReplay />}>
        <Loaded query={replays}>
          {({ items }) =>
            items.length ? (
              items.map(({ id, created_at, overview, progress, cases, model, design }) => (
                <RunCard
                  key={id}
                  to={replayPath(id)}
                  title={`Replay of ${dayAndTime(created_at)}`}
                  badge={
                    overview && progress.state === "finished"
                      ? VERDICTS[overview.verdict]
                      : { label: capital(progress.state), tone: "accent" }
                  }
                  facts={[count(cases, "case"), `${design.grader} grader`, `model ${model}`]}
                  reason={overview?.reason}
                />
              ))
            ) : (
              <Empty icon={FlaskConical} title="No replay yet">
                A replay asks about each past incident as if it were new, with memory and without,
                and counts who was right.
              </Empty>
            )
          }
        </Loaded>
      </Columns>
    </EvidencePage>
  );
}
