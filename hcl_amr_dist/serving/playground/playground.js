// User text reaches the page only through textContent. The SVG is escaped by the server.

const MEDIA_TYPES = { amr: "text/plain", svg: "image/svg+xml", json: "application/json" };
const getElement = (id) => document.getElementById(id);
let views = [];
let controller = new AbortController();

async function postJson(path, body) {
  const token = getElement("token").value;
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal: controller.signal });
  if (response.status === 401) {
    getElement("token-field").hidden = false;
    getElement("token").focus();
    throw new Error("enter the server's token");
  }
  if (!response.ok) {
    throw new Error((await response.json().catch(() => ({}))).detail ?? `HTTP status ${response.status}`);
  }
  return response.json();
}

function showError(message) {
  getElement("error").textContent = message;
  getElement("error").hidden = !message;
}

function downloadText(name, format, text) {
  const url = URL.createObjectURL(new Blob([text], { type: MEDIA_TYPES[format] }));
  Object.assign(document.createElement("a"), { href: url, download: `${name}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** One sentence, with its selected graph. */
class ResultView {
  constructor(record) {
    this.record = record;
    this.graphs = record.n_best ?? (record.penman ? [record] : []);
    this.selected = this.graphs[0];
    this.element = getElement("result").content.firstElementChild.cloneNode(true);
    this.find(".sentence").textContent = record.sentence;
    this.find(".result-status").textContent = record.status === "ok" ? "" : `Status: ${record.status}`;
    this.find(".penman").textContent = record.penman;
    for (const selector of [".alternatives", ".graph", ".exports"]) this.find(selector).hidden = !this.selected;
    this.graphs.forEach((graph, index) => this.addAlternative(graph, index));
    this.find(".copy").onclick = () => this.exportGraph(true);
    this.find(".download").onclick = () => this.exportGraph(false);
    for (const type of ["pointerover", "focusin"]) {
      this.element.addEventListener(type, ({ target }) => this.highlightVariables(target));
    }
    this.element.addEventListener("mouseleave", () => this.highlightVariables(this.element));
  }

  find(selector) {
    return this.element.querySelector(selector);
  }

  addAlternative(graph, index) {
    const input = Object.assign(document.createElement("input"), { type: "radio", name: `graph-${this.record.id}` });
    input.checked = index === 0;
    input.onchange = () => this.showGraph(graph);
    const label = document.createElement("label");
    label.append(input, ` ${index + 1}: ${graph.confidence.toFixed(3)}`);
    this.find(".alternatives").append(label);
  }

  async showGraph(graph) {
    [this.selected, this.svg] = [graph, null];
    this.find(".penman").textContent = graph.penman;
    const drawing = this.find(".drawing");
    drawing.textContent = "Drawing…";
    try {
      const { svg, variables, alignments } = await postJson("draw", { penman: graph.penman, sentence: this.record.sentence });
      if (this.selected !== graph) return;
      this.svg = svg;
      drawing.replaceChildren(new DOMParser().parseFromString(svg, MEDIA_TYPES.svg).documentElement);
      for (const node of drawing.querySelectorAll(".node")) {
        node.dataset.variables = node.getAttribute("class").match(/\bv(\d+)/)?.[1] ?? "";
      }
      this.showWords(alignments.filter(({ tokens }) => tokens.length), variables);
    } catch (error) {
      if (this.selected === graph) drawing.textContent = `No drawing: ${error.message}`;
    }
  }

  /** Offsets count code points, as in Python. */
  showWords(alignments, variables) {
    const characters = Array.from(this.record.sentence);
    const offsets = [...new Set([0, characters.length, ...alignments.flatMap(({ start, end }) => [start, end])])];
    offsets.sort((first, second) => first - second);
    const spans = offsets.slice(1).map((end, index) => {
      const span = document.createElement("span");
      span.textContent = characters.slice(offsets[index], end).join("");
      const matches = alignments.filter((alignment) => alignment.start < end && end <= alignment.end);
      if (matches.length) {
        Object.assign(span, { className: "word", tabIndex: 0 });
        span.dataset.variables = matches.map(({ variable }) => variables.indexOf(variable)).join(" ");
      }
      return span;
    });
    this.find(".sentence").replaceChildren(...spans);
  }

  highlightVariables(target) {
    const active = target.closest("[data-variables]")?.dataset.variables.split(" ") ?? [];
    for (const element of this.element.querySelectorAll("[data-variables]")) {
      element.classList.toggle("active", element.dataset.variables.split(" ").some((index) => active.includes(index)));
    }
  }

  getRecord() {
    return { ...this.record, ...this.selected };
  }

  formatEntry() {
    const { id, sentence, status, penman } = this.getRecord();
    const text = sentence.replace(/[\s\x1c-\x1e\x85]+/g, " ").replace(/:(?=:)/g, ": ");
    const statusLine = status === "ok" ? "" : `# ::status ${status}\n`;
    return `# ::id ${id}\n# ::snt ${text}\n${statusLine}${penman ?? "(a / amr-empty)"}\n`;
  }

  async exportGraph(isCopy) {
    const format = this.find(".format").value;
    const text = { amr: this.formatEntry(), svg: this.svg, json: JSON.stringify(this.getRecord(), null, 2) }[format];
    showError(text ? "" : "This graph has no drawing.");
    if (!text) return;
    if (!isCopy) return downloadText(`graph-${this.record.id}`, format, text);
    try {
      await navigator.clipboard.writeText(text);
      getElement("status").textContent = "Copied.";
    } catch {
      showError("The browser did not allow copying. Download the graph instead.");
    }
  }
}

// A graph is drawn when it approaches the viewport, so that a long text does not fill the server's queue.
const observer = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    observer.unobserve(target);
    const view = views.find(({ element }) => element === target);
    if (view?.selected) view.showGraph(view.selected);
  }
}, { rootMargin: "1000px" });

getElement("form").onsubmit = async (event) => {
  event.preventDefault();
  controller.abort();
  const { signal } = (controller = new AbortController());
  showError("");
  getElement("status").textContent = "Parsing…";
  getElement("results").ariaBusy = "true";
  let status = "";
  try {
    const body = { text: getElement("text").value, n_best: Number(getElement("n-best").value) };
    const { model, results } = await postJson("parse", body);
    views = results.map((record) => new ResultView(record));
    status = `${results.length} ${results.length === 1 ? "sentence" : "sentences"}, parsed by ${model.slice(0, 60)}`;
  } catch (error) {
    if (signal.aborted) return;
    views = [];
    showError(`Parsing failed: ${error.message}.`);
  }
  observer.disconnect();
  getElement("results").replaceChildren(...views.map(({ element }) => element));
  views.forEach(({ element }) => observer.observe(element));
  getElement("results").ariaBusy = "false";
  getElement("status").textContent = status;
  getElement("downloads").hidden = !views.length;
};

getElement("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) getElement("form").requestSubmit();
};

getElement("downloads").onclick = ({ target }) => {
  const { format } = target.dataset;
  if (format === "amr") downloadText("graphs", format, views.map((view) => view.formatEntry()).join("\n"));
  if (format === "json") downloadText("graphs", format, JSON.stringify(views.map((view) => view.getRecord()), null, 2));
};
