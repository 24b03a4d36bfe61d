// Keeps a page in step with the Airflow UI around it. Loaded before the page is drawn, so that nothing flashes.
(() => {
  const root = document.documentElement;
  const airflow = window.frameElement?.ownerDocument;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

  function followTheme() {
    const chosen = localStorage.getItem("theme") ?? "system";
    const dark = airflow
      ? airflow.documentElement.classList.contains("dark")
      : chosen === "dark" || (chosen === "system" && systemIsDark.matches);
    root.classList.toggle("dark", dark);
  }

  // Airflow keeps its language and time zone in the browser. Cookies carry them to the server.
  function remember(name, value) {
    const cookie = `${name}=${value}`;
    const known = () => document.cookie.split("; ").includes(cookie);
    if (known()) return false;
    document.cookie = `${cookie}; path=${root.dataset.home}; max-age=31536000; samesite=lax`;
    return known();
  }

  function followLocale() {
    const language = (localStorage.getItem("i18nextLng") ?? navigator.language).split("-")[0];
    const zone = JSON.parse(localStorage.getItem("timezone")) ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
    const changed = [remember("queues_language", language), remember("queues_zone", zone)].includes(true);
    if (changed && root.dataset.method === "GET") location.reload();
  }

  // The frame may neither navigate Airflow nor, before Airflow 3.3, download. A link in Airflow's own page may.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-outside]");
    if (!link || !airflow || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const twin = airflow.createElement("a");
    twin.href = link.href;
    if (link.hasAttribute("download")) twin.download = "";
    airflow.body.append(twin);
    twin.click();
    twin.remove();
  });

  if (airflow) new MutationObserver(followTheme).observe(airflow.documentElement, { attributeFilter: ["class"] });
  systemIsDark.addEventListener("change", followTheme);
  addEventListener("storage", () => (followTheme(), followLocale()));
  followTheme();
  followLocale();
})();
