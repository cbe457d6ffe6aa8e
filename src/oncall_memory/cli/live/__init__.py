"""`oncall incident`, for an incident that is under way, and `oncall change`."""

import typer

from oncall_memory.cli.live import change, incident

incident_app = typer.Typer(help="Work an open incident.", no_args_is_help=True)
incident_app.command("open")(incident.open_incident)
incident_app.command()(incident.update)
incident_app.command()(incident.diagnose)
incident_app.command()(incident.ask)
incident_app.command()(incident.show)
incident_app.command()(incident.merge)
incident_app.command()(incident.split)
incident_app.command()(incident.close)
incident_app.command()(incident.postmortem)

change_app = typer.Typer(help="Record deploys and other changes.", no_args_is_help=True)
change_app.command()(change.add)
change_app.command("list")(change.list_changes)
change_app.command()(change.delete)

__all__ = ["change_app", "incident_app"]
