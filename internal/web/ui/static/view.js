// The page of one view.

import { Exact, parseExact, refresh, viewPath } from "./api.js";
import { entryLabel, historyLength, netRows, reason, refreshesCard } from "./chart.js";
import { h } from "./dom.js";
import { ago, bytes, clock, count, counted, duration, json, sentence, until } from "./format.js";
import { graphCard, viewID } from "./graph.js";
import { advice, callout, empty, fact, failure, freshness, icon, loaded, scroller, table } from "./parts.js";
import { change, link, state, use } from "./state.js";

const sampleSize = 50;

const tabs = {
  rows: { label: "Rows", show: rows },
  history: { label: "History", show: history },
  plan: { label: "Plan", show: plan, forAdmins: true },
  definition: { label: "Definition", show: definition },
};

const historyOf = (view) => use(`history?view=${encodeURIComponent(view.name)}&limit=${historyLength}`);

export function viewPage(view, views, tab, admin) {
  const { kind, text } = freshness(view);
  const offered = Object.keys(tabs).filter((name) => admin || !tabs[name].forAdmins);
  const open = offered.includes(tab) ? tab : offered[0];
  return [
    h("div.heading", null, h("h1", null, view.name), h("span.badge", { class: kind }, icon(kind), text), admin && buttons(view)),
    h("div.outcome", { role: "status" }, outcome(state.runs.get(view.name))),
    view.error && callout("failing", view.error,
      view.consecutive_failures > 1 && h("div.note", null, `${view.consecutive_failures} failures in a row.`)),
    h("dl.facts", null,
      fact("Last refresh", view.last_refresh ? sentence(ago(view.last_refresh)) : "Never", view.next_refresh && `next ${until(view.next_refresh)}`),
      fact("Lag", view.lag_seconds === null ? "Unknown" : duration(view.lag_seconds),
        view.target_lag_seconds ? `target ${duration(view.target_lag_seconds)}` : "no target"),
      fact("Rows", count(view.row_count), view.incremental ? "maintained incrementally" : "recomputed in full"),
      fact("Refresh", view.autorefresh ? "Automatic" : "Manual", view.policy)),
    view.published_as && h("p.note", null, "Published as the Iceberg table ", h("code", null, view.published_as), "."),
    view.advice.map((item) => advice(item)),
    refreshesCard(historyOf(view), false),
    graphCard(views, { chosen: viewID(view.name) }),
    h("section.card", null,
      h("nav.tabs", { "aria-label": "About this view" }, offered.map((name) =>
        h("a", { href: link.view(view.name, name), "aria-current": name === open && "true" }, tabs[name].label))),
      h("div.panel", { key: open }, tabs[open].show(view))),
  ];
}

function buttons(view) {
  const running = state.runs.get(view.name)?.running;
  const press = (full) => async () => {
    if (running) return;
    const report = (fields) => {
      state.runs.set(view.name, fields);
      change({ beat: state.beat + 1 });
    };
    report({ running: true });
    report(await refresh({ views: [view.name], full, cascade: !full }).then((run) => ({ run }), (error) => ({ error })));
  };
  // A button that is truly disabled would lose the focus.
  const busy = { "aria-disabled": running && "true" };
  return h("div.actions", null,
    h("button", { ...busy, id: "rebuild", title: "Recompute the view from all its inputs' rows", onclick: press(true) }, "Rebuild"),
    h("button.primary", { ...busy, id: "refresh", title: "Bring the view, and the views it reads, up to date", onclick: press(false) },
      running ? "Refreshing…" : "Refresh now"));
}

function outcome({ run, error } = {}) {
  if (error) return failure(error);
  if (!run) return null;
  if (run.status === "Interrupted") return callout("late", "The server stopped before the refresh ended.");
  const failed = run.results.some((result) => result.status === "Failed");
  return [
    run.error && !failed && failure(run.error),
    run.results.map((result) => callout(result.status === "Failed" ? "failing" : "current",
      h("span.note", null, clock(result.end_time), " "), told(result), result.detail && h("div.note", null, result.detail))),
  ];
}

function told(result) {
  if (result.refresh_type === "Publish") {
    return result.status === "Failed" ? `${result.mv_name} could not be published.` : `Published ${result.mv_name}: ${netRows(result)} rows.`;
  }
  if (result.status === "Failed") return `The refresh of ${result.mv_name} failed.`;
  if (result.refresh_type === "None") return `${result.mv_name} was already current.`;
  const how = result.refresh_type === "Full" ? "in full" : "incrementally";
  return `Refreshed ${result.mv_name} ${how} in ${duration(result.duration_seconds)}: ${netRows(result)} rows.`;
}

function rows(view) {
  const answer = use(`${viewPath(view.name)}/rows?limit=${sampleSize}`, { version: view.last_refresh, parse: parseExact });
  return loaded(answer, (result) => {
    if (!result.rows.length) return empty("The view has no rows.");
    const columns = result.columns.map(({ name, type }, i) => ({
      name: [name, h("div.type", null, type)],
      numeric: result.rows.some((row) => row[i] instanceof Exact),
      cell: (row) => cell(row[i]),
    }));
    const whole = result.rows.length < sampleSize;
    return [
      table("Rows", columns, result.rows),
      h("p.note", null, whole ? counted(result.rows.length, "row") : `${sampleSize} of ${count(view.row_count)} rows`, ", in no set order."),
    ];
  });
}

function cell(value) {
  const longest = 2000;
  if (value === null) return h("span.null", null, "NULL");
  const text = typeof value === "string" ? value : json(value);
  return h("span.datum", { class: text.length > 60 && "long" }, text.slice(0, longest), text.length > longest && h("span.note", null, "… (cut short)"));
}

function history(view) {
  const number = (name, cell) => ({ name, cell, numeric: true });
  return loaded(historyOf(view), (data) => (data.history.length ? table("History", [
    { name: "Started", cell: (e) => h("time", { datetime: e.start_time, title: e.start_time }, clock(e.start_time)) },
    { name: "Refresh", cell: entryLabel },
    { name: "By", cell: (e) => e.started_by },
    ...(data.history.some((e) => e.ran_on_detail) ? [
      { name: "Ran on", cell: (e) => [sentence(e.ran_on), e.ran_on_detail && h("div.note.long", null, e.ran_on_detail)] },
    ] : []),
    number("Duration", (e) => duration(e.duration_seconds)),
    number("Rows read", (e) => count(e.rows_read)),
    number("Bytes read", (e) => bytes(e.bytes_read)),
    number("Change", netRows),
    { name: "Reason", cell: (e) => [e.reason && sentence(reason(e)), e.detail && h("div.note.long", null, e.detail)] },
  ], data.history, (e) => e.id) : empty("No refresh is on record.")));
}

// The plan asks the catalogs, so it is not polled.
function plan(view) {
  const answer = use(`${viewPath(view.name)}/plan`, { version: state.runs.get(view.name)?.run?.id ?? "" });
  return loaded(answer, (data) => [
    scroller("Plan", h("pre", null, data.plan.join("\n"))),
    h("p.note", null, `As of ${clock(answer.time)}.`),
  ]);
}

function definition(view) {
  return loaded(use(viewPath(view.name)), (data) => scroller("Definition", h("pre", null, data.definition)));
}
