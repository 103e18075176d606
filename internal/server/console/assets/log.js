// Follows the log of the page's log pane. Lines are only ever text nodes.
"use strict";
{
  const maxLines = 5000;
  // Terminal colour and cursor codes.
  const escapes = /\x1b\[[0-9;?]*[A-Za-z]/g;
  let shown = { pane: null };

  const span = (className, textContent) => Object.assign(document.createElement("span"), { className, textContent });

  // stamp pads a time, so that two of them compare as text to the nanosecond.
  const stamp = (time) => time.replace(/(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/, (_, fraction = "") => "." + fraction.padEnd(9, "0"));

  const open = (pane) => {
    const lines = pane.querySelector(".log-lines");
    const filter = pane.querySelector("[type=search]");
    const stay = pane.querySelector("[type=checkbox]");
    const sift = (row) => { row.hidden = !row.lastChild.textContent.toLowerCase().includes(filter.value.toLowerCase()); };
    const scroll = () => { if (stay.checked) lines.scrollTop = lines.scrollHeight; };
    let widest = 0;
    lines.replaceChildren();
    filter.oninput = () => { [...lines.children].forEach(sift); scroll(); };
    stay.onchange = scroll;
    lines.onscroll = () => { stay.checked = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 8; };

    const add = ({ source, time, text }) => {
      const row = document.createElement("div");
      row.append(span("at", new Date(time).toLocaleTimeString("en-GB")), span("source", source), span("line", text.replace(escapes, "")));
      if (source.length > widest) lines.style.setProperty("--source", (widest = source.length) + "ch");
      row.stamp = stamp(time);
      sift(row);
      // Each pod's earlier lines arrive as a block, and are merged by time.
      let before = lines.lastChild;
      while (before && before.stamp > row.stamp) before = before.previousSibling;
      lines.insertBefore(row, before ? before.nextSibling : lines.firstChild);
      if (lines.childElementCount > maxLines) lines.firstChild.remove();
    };
    return { pane, address: pane.dataset.log, newest: new Map(), add, scroll };
  };

  const follow = async (log) => {
    const { signal } = (log.following = new AbortController());
    const state = log.pane.querySelector(".log-state");
    while (!signal.aborted) {
      // Each connection begins with lines that may be shown already.
      const had = new Map(log.newest);
      let ending = "The log has ended. Waiting for more.";
      let wait = 5000;
      await readStream(log.address, {}, signal, (messages) => {
        for (const { line, trouble } of messages) {
          if (trouble) ending = trouble;
          if (!line || stamp(line.time) <= (had.get(line.source) ?? "")) continue;
          log.newest.set(line.source, stamp(line.time));
          log.add(line);
        }
        state.textContent = log.newest.size ? "Following" : "No lines yet";
        log.scroll();
      }).catch(() => { [ending, wait] = ["Not connected", 1000]; });
      if (!signal.aborted) state.textContent = ending;
      await pause(wait);
    }
  };

  const attach = () => {
    const pane = document.querySelector("[data-log]");
    const same = pane === shown.pane && pane?.dataset.log === shown.address;
    if (same && pane?.dataset.sources === shown.sources) return;
    shown.following?.abort();
    if (!same) shown = pane ? open(pane) : { pane };
    shown.sources = pane?.dataset.sources;
    if (pane) follow(shown);
  };
  document.addEventListener("console:updated", attach);
  attach();
}
