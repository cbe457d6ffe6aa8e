import { Repeat } from "lucide-react";
import { useServices } from "../api/incidents";
import { useRecurring } from "../api/recurring";
import { HistoryPage } from "../history/HistoryPage";
import { useDebounced } from "../lib/debounce";
import { useAddressQuery } from "../lib/query";
import { TextField } from "../ui/Field";
import { Pager } from "../ui/Pager";
import { Empty, Loaded } from "../ui/States";
import { FailureCard, ServiceOutages } from "./FailureCard";

const PAGE = 20;

export function RecurringPage() {
  const { get, set, offset } = useAddressQuery();
  const query = { service: useDebounced(get("service")) || undefined, offset, limit: PAGE };
  const page = useRecurring(query);
  return (
    <HistoryPage>
      <TextField
        label="Service"
        type="search"
        className="max-w-xs"
        suggestions={useServices()}
        value={get("service")}
        onChange={(service) => set({ service })}
      />
      <Loaded query={page}>
        {({ items, total, services }) => (
          <>
            {offset === 0 && <ServiceOutages services={services} />}
            {items.map((failure) => (
              <FailureCard key={failure.incidents[0]?.id} failure={failure} />
            ))}
            {total > 0 && (
              <p className="text-sm text-muted">
                Each link or split is listed on its incident's record, and can be undone there.
              </p>
            )}
            {!total && (
              <Empty icon={Repeat} title="No repeat was found">
                A failure is listed once it has come, or may have come, more than once. One that is
                told in other words can be missed: link it under Evidence, in Labelling.
              </Empty>
            )}
            <Pager
              offset={offset}
              size={PAGE}
              total={total}
              onChange={(offset) => set({ offset })}
            />
          </>
        )}
      </Loaded>
    </HistoryPage>
  );
}
