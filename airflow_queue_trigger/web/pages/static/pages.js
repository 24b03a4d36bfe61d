// Refreshing, selecting rows and keyboard shortcuts.
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const one = (selector) => document.querySelector(selector);
  const isTyping = (element) => element.matches("textarea, select, input:not([type=checkbox], [type=radio])");

  // A part is not refreshed from under someone who has ticked a row, is clicking or has selected text.
  function inUse(part) {
    const selection = getSelection();
    const hasSelection = !selection.isCollapsed && part.contains(selection.anchorNode);
    return hasSelection || part.querySelector(":checked, :active, form[aria-busy]");
  }

  // The keyboard's place and any scrolling carry over to the fresh part. If the place is gone, the part stays as it is.
  function replace(part, fresh) {
    const focused = part.contains(document.activeElement) && document.activeElement;
    const twin = focused && [...fresh.querySelectorAll(focused.tagName)].find((other) => other.isEqualNode(focused));
    if (focused && !twin && focused.matches(":focus-visible")) return;
    const offsets = [...part.querySelectorAll(".scroll")].map((area) => area.scrollLeft);
    part.replaceWith(fresh);
    htmx.process(fresh);
    fresh.querySelectorAll(".scroll").forEach((area, index) => (area.scrollLeft = offsets[index] ?? 0));
    if (twin) twin.focus({ preventScroll: true });
  }

  // One request refreshes every part marked data-live.
  function refresh() {
    if (!document.hidden && one("[data-live]") && !one("#refresher.htmx-request")) htmx.trigger("#refresher", "refresh");
  }
  // A page that is slow to make, such as a search through the data, is asked for less often.
  function keepFresh(pause) {
    setTimeout(() => {
      refresh();
      const latest = performance.getEntriesByType("resource").at(-1);
      performance.clearResourceTimings();
      keepFresh(latest ? Math.max(2000, 15 * latest.duration) : pause);
    }, pause);
  }
  keepFresh(2000);
  document.addEventListener("visibilitychange", refresh);

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.requestConfig.elt.id === "refresher") {
      detail.shouldSwap = false;
      const page = new DOMParser().parseFromString(detail.serverResponse, "text/html");
      for (const part of all("[data-live]")) {
        // Not part.id: on a form that gives its checkboxes named "id".
        const fresh = page.getElementById(part.getAttribute("id"));
        if (fresh && !inUse(part) && !part.isEqualNode(fresh)) replace(part, fresh);
      }
    } else if (detail.isError && detail.xhr.getResponseHeader("content-type")?.startsWith("text/html")) {
      // A refused form comes back with its error marked.
      Object.assign(detail, { shouldSwap: true, isError: false });
    }
  });

  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const banner = one("#connection");
    banner.hidden = Boolean(detail.successful);
    banner.textContent = banner.dataset[`status${detail.xhr.status}`] ?? banner.dataset.otherwise;
  });

  function showSelection() {
    const boxes = all("input[name=id][type=checkbox]");
    const ticked = boxes.filter((box) => box.checked).length;
    for (const count of all("[data-ticked]")) count.textContent = ticked;
    for (const box of all("[data-tick-all]")) {
      box.checked = ticked > 0 && ticked === boxes.length;
      box.indeterminate = ticked > 0 && ticked < boxes.length;
    }
  }
  addEventListener("pageshow", showSelection);

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-tick-all]")) for (const box of all("input[name=id]")) box.checked = target.checked;
    showSelection();
  });

  // Blank filters would only clutter the address.
  document.addEventListener("formdata", ({ target, formData }) => {
    if (target.method !== "get") return;
    for (const name of new Set(formData.keys())) if (!formData.getAll(name).some(Boolean)) formData.delete(name);
  }, true);

  // A second click must not add a second item.
  document.addEventListener("submit", (event) => {
    if (event.defaultPrevented || event.target.method !== "post") return;
    if (event.target.ariaBusy) event.preventDefault();
    event.target.ariaBusy = "true";
  });
  addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || isTyping(event.target)) return;
    const rows = all("a[data-row]");
    const row = event.target.closest("tr");
    const at = rows.indexOf(row?.querySelector("a[data-row]"));
    const act = {
      "/": () => one("input[type=search]")?.focus(),
      j: () => rows[at + 1]?.focus(),
      k: () => rows[at - 1]?.focus(),
      x: () => row?.querySelector("input[name=id]")?.click(),
    }[event.key];
    if (act) event.preventDefault(), act();
  });

  htmx.onLoad((content) => content.querySelector("[aria-invalid=true]")?.focus());
})();
