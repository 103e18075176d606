// Runs before the page is drawn, so that it never flashes in the other theme.
"use strict";
{
  const root = document.documentElement;
  try {
    root.dataset.theme = localStorage.getItem("slipway.theme") ?? "";
  } catch { /* Storage is off, and the system's theme applies. */ }

  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    // Choosing the system's theme goes back to following the system.
    root.dataset.theme = next === system ? "" : next;
    localStorage.setItem("slipway.theme", root.dataset.theme);
  });
}
