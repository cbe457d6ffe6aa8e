import { useSaved } from "../api/diagnoses";
import { useIncident } from "../api/incidents";
import { useLive } from "../api/live";
import { useAddressQuery } from "../lib/query";
import { Page } from "../ui/Page";
import { Loaded } from "../ui/States";
import { ResolveForm } from "./ResolveForm";

/** Prefilled from an open incident, from a diagnosis, or from an alert's incident and its own. */
export function ResolvePage() {
  const { get } = useAddressQuery();
  const asked = useSaved(get("diagnosis"));
  const open = useIncident(get("incident") || asked.data?.incident_id || undefined);
  const live = useLive(open.data?.incident.id, { follow: false }).data;
  const saved = useSaved(get("diagnosis") || live?.diagnosis?.id || undefined);
  const whileOpen = live?.incident.status === "open" ? live : undefined;
  const name = get("incident") || get("diagnosis");
  const form = (
    <ResolveForm key={name} name={name} saved={saved.data} detail={open.data} live={whileOpen} />
  );
  const withIncident = open.isEnabled ? <Loaded query={open}>{() => form}</Loaded> : form;
  return (
    <Page
      narrow
      title="Resolve"
      lead="Only what people wrote is remembered: this form, and the notes."
    >
      {get("diagnosis") ? <Loaded query={asked}>{() => withIncident}</Loaded> : withIncident}
    </Page>
  );
}
