import { Inbox } from "lucide-react";
import { Link } from "react-router";
import { ForRole } from "../access/ForRole";
import { useHealth } from "../api/health";
import { count } from "../lib/format";
import { Empty } from "../ui/States";
import { historyPath } from "./paths";

/** Says why memory is empty: there are no records, or none of them is resolved. */
export function NoHistory() {
  const counts = useHealth().data?.ledger.incidents;
  const held = (["open", "retired"] as const).filter((status) => counts?.[status]);
  if (counts && held.length) {
    return (
      <Empty
        icon={Inbox}
        title={counts.open ? "Nothing is remembered yet" : "Every incident is retired"}
      >
        Only resolved incidents are remembered.
        {held.map((status) => (
          <Link key={status} to={historyPath({ status })} className="link block">
            Show {count(counts[status], `${status} incident`)}
          </Link>
        ))}
      </Empty>
    );
  }
  return (
    <Empty icon={Inbox} title="There is no history yet">
      <ForRole least="responder">
        <Link to="/resolve" className="link">
          Record an incident
        </Link>{" "}
        once it is over, or{" "}
        <Link to="/history/import" className="link">
          import past ones
        </Link>
        . To look around first, run <code className="whitespace-nowrap">oncall serve --demo</code>.
      </ForRole>
    </Empty>
  );
}
