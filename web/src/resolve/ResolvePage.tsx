import { useSaved } from "../api/diagnoses";
import { useIncident } from "../api/incidents";
import { useAddressQuery } from "../lib/query";
import { Page } from "../ui/Page";
import { Loaded } from "../ui/States";
import { ResolveForm } from "./ResolveForm";

/** Prefilled from an open incident, from a diagnosis, or from an alert's incident and its own. */
export function ResolvePage() {
  const { get } = useAddressQuery();
  const asked = useSaved(get("diagnosis"));
  const open = useIncident(get("incident") || asked.data?.incident_id || undefined);
  const saved = useSaved(get("diagnosis") || open.data?.episode?.diagnosis_id || undefined);
  const name = get("incident") || get("diagnosis");
  const form = <ResolveForm key={name} name={name} saved={saved.data} detail={open.data} />;
  const withIncident = open.isEnabled ? <Loaded query={open}>{() => form}</Loaded> : form;
  return (
    <Page narrow title="Resolve" lead="Only what you confirm here is remembered.">
      {get("diagnosis") ? <Loaded query={asked}>{() => withIncident}</Loaded> : withIncident}
    </Page>
  );
}
