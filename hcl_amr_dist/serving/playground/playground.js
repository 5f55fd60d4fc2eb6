// User text reaches the page only through textContent. The SVG is escaped by the server.

const MEDIA_TYPES = { amr: "text/plain", svg: "image/svg+xml", json: "application/json" };
const getElement = (id) => document.getElementById(id);
const TEXT_STORAGE_KEY = "text";
const MAX_DRAWING_ATTEMPTS = 4;
const DRAWING_RETRY_MILLISECONDS = 1000;
const STATUS_MESSAGES = {
  "length-limit": "the graph reached its length limit, and was closed there",
  repaired: "part of the model's output was invalid, and was dropped or guessed",
  empty: "the sentence has no visible characters",
  "too-long": "the sentence has more than 1,024 tokens; split it into shorter ones",
  undecodable: "the sentence has a NUL or an unpaired surrogate",
};
let views = [];
let parseController = new AbortController();

/** Return the reply's JSON, or throw an error whose message names the cause. */
async function postJson(path, body, signal) {
  const token = getElement("token").value.trim();
  if (/[^ -~]/.test(token)) throw new Error("the token has characters that are not ASCII");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal }).catch(() => {
    throw new Error(`the server at ${location.host} does not respond, and may have stopped`);
  });
  if (response.status === 401) {
    getElement("token-field").hidden = false;
    if (signal) getElement("token").focus();
    throw new Error(token ? "the server rejected this token" : "the server needs a token");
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

/** Return the message for the user. */
async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return "Copied.";
  } catch {
    return "The browser did not allow copying. Download the graph instead.";
  }
}

/** One sentence, with its selected graph. */
class ResultView {
  constructor(record) {
    this.record = record;
    this.graphs = record.n_best ?? (record.penman ? [record] : []);
    this.selected = this.graphs[0];
    this.element = getElement("result").content.firstElementChild.cloneNode(true);
    this.find(".sentence").textContent = record.sentence;
    this.find(".result-status").textContent = record.status === "ok" ? "" : `Status ${record.status}: ${STATUS_MESSAGES[record.status]}.`;
    this.find(".penman").textContent = record.penman;
    for (const selector of [".alternatives", ".zoom", ".graph", ".exports"]) this.find(selector).hidden = !this.selected;
    this.graphs.forEach((graph, index) => this.addAlternative(graph, index));
    this.find(".copy").onclick = () => this.exportGraph(true);
    this.find(".download").onclick = () => this.exportGraph(false);
    this.find(".zoom").onchange = () => this.find(".node.v0")?.scrollIntoView({ block: "nearest", inline: "center" });
    for (const type of ["pointerover", "focusin"]) {
      this.element.addEventListener(type, ({ target }) => this.highlightLinks(target));
    }
    this.element.addEventListener("mouseleave", () => this.highlightLinks(this.element));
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

  /** Draw `graph`. A failed request is retried with a growing delay, and then on request. */
  async showGraph(graph, attempt = 1) {
    clearTimeout(this.retryTimer);
    this.selected = graph;
    this.svg = null;
    this.find(".penman").textContent = graph.penman;
    const items = graph.warnings.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
    this.find(".warnings").replaceChildren(...items);
    const drawing = this.find(".drawing");
    if (attempt === 1) drawing.textContent = "Drawing…";
    try {
      const { svg, alignments } = await postJson("draw", { penman: graph.penman, sentence: this.record.sentence });
      if (this.selected !== graph) return;
      this.svg = svg;
      drawing.replaceChildren(new DOMParser().parseFromString(svg, MEDIA_TYPES.svg).documentElement);
      for (const node of drawing.querySelectorAll(".node")) {
        node.dataset.node = [...node.classList].find((name) => /^v\d/.test(name)) ?? "";
        if (node.dataset.node) node.tabIndex = 0;
      }
      this.showWords(alignments);
    } catch (error) {
      if (this.selected !== graph || !this.element.isConnected) return;
      const retryButton = Object.assign(document.createElement("button"), { textContent: "Retry" });
      retryButton.onclick = () => this.showGraph(graph);
      drawing.replaceChildren(`No drawing: ${error.message}. `, retryButton);
      if (attempt < MAX_DRAWING_ATTEMPTS) {
        this.retryTimer = setTimeout(() => this.showGraph(graph, attempt + 1), DRAWING_RETRY_MILLISECONDS * 2 ** (attempt - 1));
      }
    }
  }

  /** Split the sentence at the alignments' offsets, which count code points, as in Python. */
  showWords(alignments) {
    const characters = Array.from(this.record.sentence);
    const offsets = [...new Set([0, characters.length, ...alignments.flatMap(({ start, end }) => [start, end])])];
    offsets.sort((first, second) => first - second);
    const spans = offsets.slice(1).map((end, index) => {
      const span = document.createElement("span");
      span.textContent = characters.slice(offsets[index], end).join("");
      const covering = alignments.filter((alignment) => alignment.start < end && end <= alignment.end);
      // A name or a quantity covers the words of its parts, but a word expresses only its own node.
      const expressed = covering.filter(({ tokens }) => tokens.length);
      span.dataset.coveringNodes = covering.map(({ node }) => node).join(" ");
      if (expressed.length) {
        Object.assign(span, { className: "word", tabIndex: 0 });
        span.dataset.expressedNodes = expressed.map(({ node }) => node).join(" ");
      }
      return span;
    });
    this.find(".sentence").replaceChildren(...spans);
  }

  /** Highlight the node or the word at `target`, and what it is aligned with. */
  highlightLinks(target) {
    const { node, expressedNodes } = target.closest("[data-node], .word")?.dataset ?? {};
    const activeNodes = (node ?? expressedNodes)?.split(" ").filter(Boolean) ?? [];
    for (const element of this.element.querySelectorAll("[data-node], [data-covering-nodes]")) {
      const linkedNodes = (element.dataset.node ?? element.dataset.coveringNodes).split(" ");
      element.classList.toggle("active", linkedNodes.some((name) => activeNodes.includes(name)));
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
    const status = this.find(".export-status");
    if (!text) {
      status.textContent = "This graph has no drawing.";
    } else if (isCopy) {
      status.textContent = await copyText(text);
    } else {
      downloadText(`graph-${this.record.id}`, format, text);
      status.textContent = `Downloaded graph-${this.record.id}.${format}.`;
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

function showResults(records) {
  views = records.map((record) => new ResultView(record));
  observer.disconnect();
  getElement("results").replaceChildren(...views.map(({ element }) => element));
  views.forEach(({ element }) => observer.observe(element));
  getElement("downloads").hidden = !views.length;
}

// The earlier results stay until new ones replace them.
getElement("form").onsubmit = async (event) => {
  event.preventDefault();
  parseController.abort();
  parseController = new AbortController();
  const { signal } = parseController;
  showError("");
  getElement("status").textContent = "Parsing…";
  getElement("results").ariaBusy = "true";
  let status = "";
  try {
    const body = { text: getElement("text").value, n_best: Number(getElement("n-best").value) };
    if (!body.text.trim()) throw new Error("the text is blank");
    const { model, results } = await postJson("parse", body, signal);
    if (!results.some(({ penman }) => penman)) {
      throw new Error(STATUS_MESSAGES[results[0]?.status] ?? "the text has no sentence");
    }
    showResults(results);
    status = `${results.length} ${results.length === 1 ? "sentence" : "sentences"}, parsed by ${model}`;
  } catch (error) {
    if (signal.aborted) return;
    showError(`Parsing failed: ${error.message}.`);
  }
  getElement("results").ariaBusy = "false";
  getElement("status").textContent = status;
};

// The text survives a reload, and is deleted with its tab.
getElement("text").value ||= sessionStorage.getItem(TEXT_STORAGE_KEY) ?? "";
getElement("text").oninput = ({ target }) => sessionStorage.setItem(TEXT_STORAGE_KEY, target.value);

getElement("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) getElement("form").requestSubmit();
};

getElement("downloads").onclick = ({ target }) => {
  const { format } = target.dataset;
  if (format === "amr") downloadText("graphs", format, views.map((view) => view.formatEntry()).join("\n"));
  if (format === "json") downloadText("graphs", format, JSON.stringify(views.map((view) => view.getRecord()), null, 2));
};
