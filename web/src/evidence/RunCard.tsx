import { Link } from "react-router";
import { Badge, type Tone } from "../ui/Badge";
import { Facts } from "../ui/Text";

interface Props {
  to: string;
  title: string;
  badge: { label: string; tone: Tone };
  facts: string[];
  reason?: string;
}

export function RunCard({ to, title, badge, facts, reason }: Props) {
  return (
    <article className="card space-y-1.5 p-4 text-sm">
      <div className="flex items-start justify-between gap-3">
        <h2 className="font-medium">
          <Link to={to} className="link">
            {title}
          </Link>
        </h2>
        <Badge tone={badge.tone}>{badge.label}</Badge>
      </div>
      {reason && <p className="line-clamp-3">{reason}</p>}
      <p className="text-xs text-muted">
        <Facts items={facts} />
      </p>
    </article>
  );
}
