import { Plug } from "lucide-react";
import { useState } from "react";
import { useConnectors } from "../api/connectors";
import { HistoryPage } from "../history/HistoryPage";
import { Button } from "../ui/Button";
import { Empty, Loaded } from "../ui/States";
import { AddConnector } from "./AddConnector";
import { ConnectorCard } from "./ConnectorCard";

export function ConnectorsPage() {
  const connectors = useConnectors();
  const [adding, setAdding] = useState(false);
  return (
    <HistoryPage>
      {adding ? (
        <AddConnector onClose={() => setAdding(false)} />
      ) : (
        <Button look="primary" icon={Plug} onClick={() => setAdding(true)}>
          Add a connector
        </Button>
      )}
      <Loaded query={connectors}>
        {(found) =>
          found.length || adding ? (
            found.map((one) => <ConnectorCard key={one.config.name} connector={one} />)
          ) : (
            <Empty icon={Plug} title="There are no connectors yet">
              Say once where your write-ups live, and memory stays current by itself.
            </Empty>
          )
        }
      </Loaded>
    </HistoryPage>
  );
}
