import { Inbox } from "lucide-react";
import { Link } from "react-router";
import { Empty } from "../ui/States";

export function NoHistory() {
  return (
    <Empty icon={Inbox} title="There is no history yet">
      <Link to="/resolve" className="link">
        Record an incident
      </Link>{" "}
      once it is over, or{" "}
      <Link to="/history/import" className="link">
        import past ones
      </Link>
      . To look around first, run <code className="whitespace-nowrap">oncall serve --demo</code>.
    </Empty>
  );
}
