import { ChartNoAxesColumn, CircleCheck, Columns2, History, Siren, SunMoon } from "lucide-react";
import { Link, Outlet, ScrollRestoration, useLocation } from "react-router";
import { Account } from "../access/Account";
import { TokenDialog } from "../access/TokenDialog";
import { useMayOpen } from "../access/pages";
import { Button } from "../ui/Button";
import logo from "./logo.svg";
import { Status } from "./Status";
import { toggleTheme } from "./theme";

const SECTIONS = [
  { to: "/", name: "Triage", Icon: Siren, pages: /^\/($|diagnoses|incident)/ },
  { to: "/compare", name: "Compare", Icon: Columns2, pages: /^\/compare/ },
  { to: "/resolve", name: "Resolve", Icon: CircleCheck, pages: /^\/resolve/ },
  { to: "/history", name: "History", Icon: History, pages: /^\/history/ },
  { to: "/evidence", name: "Evidence", Icon: ChartNoAxesColumn, pages: /^\/evidence/ },
];

export function Shell() {
  const { pathname } = useLocation();
  const mayOpen = useMayOpen();
  return (
    <>
      <a href="#main" className="link absolute -top-20 z-20 bg-card p-3 focus:top-0">
        Skip to the content
      </a>
      <header className="border-b bg-card">
        <div className="mx-auto flex h-11 max-w-6xl items-center gap-2 px-3 md:h-14 md:gap-6 md:px-6">
          <Link to="/" className="flex shrink-0 items-center gap-2 font-semibold tracking-tight">
            <img src={logo} alt="" className="size-6" />
            OnCall Memory
          </Link>
          <nav
            aria-label="Sections"
            className="flex bg-card max-md:fixed max-md:inset-x-0 max-md:bottom-0 max-md:z-10 max-md:border-t md:gap-1"
          >
            {SECTIONS.filter(({ to }) => mayOpen(to)).map(({ to, name, Icon, pages }) => (
              <Link
                key={to}
                to={to}
                aria-current={pages.test(pathname) ? "page" : undefined}
                className="flex items-center justify-center font-medium whitespace-nowrap text-muted -outline-offset-2 hover:text-ink aria-[current]:text-accent max-md:h-13 max-md:flex-1 max-md:flex-col max-md:gap-0.5 max-md:text-xs md:rounded-lg md:px-3 md:py-1.5 md:text-sm md:aria-[current]:bg-accent-soft"
              >
                <Icon aria-hidden className="size-5 md:hidden" />
                {name}
              </Link>
            ))}
          </nav>
          <div className="ml-auto flex min-w-0 items-center gap-1">
            <Status />
            <Account />
            <Button
              look="quiet"
              small
              icon={SunMoon}
              aria-label="Switch between light and dark"
              onClick={toggleTheme}
            />
          </div>
        </div>
      </header>
      <main id="main" tabIndex={-1} className="mx-auto max-w-6xl px-3 pt-3 pb-20 md:px-6 md:pt-7">
        <Outlet />
      </main>
      <TokenDialog />
      <ScrollRestoration />
    </>
  );
}
