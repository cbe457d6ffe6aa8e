import { FlaskConical } from "lucide-react";
import { ForRole } from "../../access/ForRole";
import { useReplays } from "../../api/replays";
import { replayPath } from "../../app/paths";
import { capital, count, dayAndTime } from "../../lib/format";
import { Columns } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/States";
import { EvidencePage } from "../EvidencePage";
import { RunCard } from "../RunCard";
import { standingOf } from "../terms";
import { NewReplay } from "./NewReplay";

export function ReplaysPage() {
  const replays = useReplays();
  return (
    <EvidencePage>
      <Columns
        side={
          <ForRole least="responder">
            <NewReplay />
          </ForRole>
        }
      >
        <Loaded query={replays}>
          {({ items }) =>
            items.length ? (
              items.map(({ id, created_at, overview, progress, cases, model, design }) => (
                <RunCard
                  key={id}
                  to={replayPath(id)}
                  title={
                    overview?.recorded
                      ? "Recorded replay of the sample history"
                      : `Replay of ${dayAndTime(created_at)}`
                  }
                  badge={
                    overview && progress.state === "finished"
                      ? standingOf(overview)
                      : { label: capital(progress.state), tone: "accent" }
                  }
                  facts={[count(cases, "case"), `${design.grader} grader`, `model ${model}`]}
                  reason={
                    progress.state !== "finished"
                      ? progress.message
                      : overview?.standing === "unlabelled"
                        ? `${overview.headline}.`
                        : overview?.finding || overview?.reason
                  }
                />
              ))
            ) : (
              <Empty icon={FlaskConical} title="No replay yet">
                A replay asks about each past incident as if it were new. It shows what recurs, what
                it cost, and whether memory helps.
              </Empty>
            )
          }
        </Loaded>
      </Columns>
    </EvidencePage>
  );
}
