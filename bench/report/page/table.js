// A sortable table. Only one page of its rows is ever in the document, so a large report stays quick.

const PAGE_SIZES = [15, 100, 1000];
const collator = new Intl.Collator("en", { numeric: true });
const tableViews = new Map();  // By id, so that a table keeps its order when the filter changes.

// A column has a title, a `value` to sort by, and perhaps a `cell` to show instead and a line of `help`.
const textColumn = (title, value, more) => ({ title, value, ...more });
const numberColumn = (title, value, format, more) =>
  ({ title, value, cell: (row) => format(value(row), row), isNumber: true, ...more });

const workloadColumn = textColumn("Workload", (row) => row.label, {
  cell(row) {
    const rest = [row.workload !== row.label && row.workload, row.cache === "cold" && "cold cache"]
      .filter(Boolean);
    return [clipped(row.label), rest.length > 0 && clipped(rest.join(", "), "small")];
  },
});

// Missing values come last, either way.
function sortedRows(rows, column, isDescending) {
  const compare = column.isNumber ? (a, b) => a - b : collator.compare;
  const sign = isDescending ? -1 : 1;
  return rows
    .map((row) => [column.value(row), row])
    .sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : sign * compare(a, b)))
    .map(([, row]) => row);
}

class SortableTable {
  // It starts with column `sortBy` descending, or in the rows' order. A row opens to show `detail(row)`.
  constructor(id, columns, rows, { sortBy = null, detail = null, pageSize = PAGE_SIZES[0] } = {}) {
    if (!tableViews.has(id)) tableViews.set(id, { sortBy, isDescending: true, pageSize });
    Object.assign(this, { columns, rows, detail, view: tableViews.get(id), page: 0 });
    this.headings = columns.map((column, i) => el("th", { class: column.isNumber && "number", scope: "col" },
      el("button", { title: column.help, click: () => this.sortBy(i) }, column.title)));
    this.body = el("tbody");
    this.range = el("span");
    this.turners = [["Previous", -1], ["Next", 1]].map(([name, by]) =>
      el("button", { click: () => this.show(this.page + by) }, name));
    this.node = el("div", { id },
      el("div", { class: "scroll" },
        el("table", {}, el("thead", {}, el("tr", {}, this.headings)), this.body)),
      rows.length > pageSize && this.pager());
    this.sort();
    if (detail && rows.length > 0) this.body.firstChild.click();
  }

  pager() {
    const resize = ({ target }) => {
      this.view.pageSize = Number(target.value);
      this.show(0);
    };
    const sizes = [...new Set([this.view.pageSize, ...PAGE_SIZES])].sort((a, b) => a - b).map((size) =>
      el("option", { value: size, selected: size === this.view.pageSize }, `${size} rows`));
    return el("div", { class: "pager" }, this.range, this.turners,
      el("select", { "aria-label": "Rows a page", change: resize }, sizes));
  }

  sortBy(index) {
    this.view.isDescending = this.view.sortBy === index ? !this.view.isDescending
      : !!this.columns[index].isNumber;
    this.view.sortBy = index;
    this.sort();
  }

  sort() {
    const { sortBy, isDescending } = this.view;
    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    this.headings[sortBy]?.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    this.sorted = sortBy == null ? this.rows : sortedRows(this.rows, this.columns[sortBy], isDescending);
    this.show(0);
  }

  show(page) {
    this.page = page;
    const begin = page * this.view.pageSize;
    const shown = this.sorted.slice(begin, begin + this.view.pageSize);
    this.body.replaceChildren(...shown.map((row) => this.line(row)));
    if (shown.length === 0) this.body.append(this.fullLine("soft", "No workload matches the filter."));
    this.range.textContent =
      `${whole(begin + 1)} to ${whole(begin + shown.length)} of ${whole(this.rows.length)}`;
    this.turners[0].disabled = page === 0;
    this.turners[1].disabled = begin + shown.length === this.rows.length;
  }

  fullLine(classes, content) {
    return el("tr", { class: classes }, el("td", { colspan: this.columns.length }, el("div", {}, content)));
  }

  line(row) {
    const line = el("tr", {}, this.columns.map((column) =>
      el("td", { class: column.isNumber && "number" }, (column.cell ?? column.value)(row) ?? NONE)));
    if (!this.detail) return line;
    const toggle = () => {
      const wasOpen = line.getAttribute("aria-expanded") === "true";
      line.setAttribute("aria-expanded", !wasOpen);
      if (wasOpen) line.nextSibling.remove();
      else line.after(this.fullLine("detail", this.detail(row)));
    };
    const keydown = ({ key }) => key === "Enter" && toggle();
    return fill(line, { "aria-expanded": "false", tabindex: 0, click: toggle, keydown }, []);
  }
}

const table = (...parts) => new SortableTable(...parts).node;
