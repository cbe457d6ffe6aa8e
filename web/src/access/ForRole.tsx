import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { type Role, useMay, useMe } from "../api/access";
import { ButtonLink } from "../ui/Button";
import { Page } from "../ui/Page";
import { Empty, Waiting } from "../ui/States";

interface Props {
  least: Role;
  children: ReactNode;
}

/** Leaves out what the server would refuse this person. */
export function ForRole({ least, children }: Props) {
  return useMay(least) ? children : null;
}

/** A whole page that needs a role, and says so to someone who follows a link to it. */
export function PageForRole({ least, children }: Props) {
  const me = useMe();
  if (useMay(least)) return children;
  if (me.isPending) return <Waiting />;
  return (
    <Page title="Not for your role" narrow>
      <Empty icon={Lock} title={`This page needs the role ${least}.`}>
        <p>Yours is {me.data?.caller?.role}. An admin of this server can give you another.</p>
        <ButtonLink to="/history">Read the history</ButtonLink>
      </Empty>
    </Page>
  );
}
