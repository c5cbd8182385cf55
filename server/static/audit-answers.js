// What the audit's queries last answered. The page knows no more than an agent would, so asking costs a step.

import { badge, button, fill, h, twoLines } from "./dom.js";
import { count, json, money, whole, words } from "./format.js";
import { figure, MINOR, Table, text } from "./table.js";

const CHIPS_SHOWN = 12;

// Where an issue names no command, the one that usually repairs its rule, and the parameters left to fill in.
const REPAIRS = [
  [/seo_title/, "update_product_seo", ["seo_title"]],
  [/seo_description/, "update_product_seo", ["seo_description"]],
  [/alt_text/, "update_image_alt_text", ["alt_text"]],
  [/wrong_collection/, "remove_product_from_collection", []],
  [/collection_rule/, "update_collection", ["rules"]],
  [/collection/, "add_product_to_collection", ["product_id"]],
];

const idsOf = (issue) =>
  issue.params ?? Object.fromEntries(Object.entries(issue).filter(([key]) => key.endsWith("_id")));

function repairOf(issue) {
  if (issue.command) return [issue.command, issue.fill_in];
  return REPAIRS.find(([pattern]) => pattern.test(issue.rule))?.slice(1) ?? ["query_product", []];
}

export function answerPanels(episode, { ask, prepare }) {
  const link = (label, command, params, wanted) =>
    button(label, () => prepare({ command, params }, wanted), {
      class: "link",
      title: command,
      "data-key": label,
    });
  const few = (items, draw) =>
    h(
      "div.items",
      items.slice(0, CHIPS_SHOWN).map(draw),
      items.length > CHIPS_SHOWN && h("small", `and ${items.length - CHIPS_SHOWN} more`),
    );

  function fixButton(issue) {
    if (issue.fixed) return badge("Fixed", "good");
    const [command, wanted] = repairOf(issue);
    const start = () => prepare({ command, params: { ...idsOf(issue), ...issue.texts } }, wanted);
    return button("Fix", start, { "aria-label": `Fix ${issue.description}`, "data-key": issue.key });
  }

  // These name a product by its id, since its handle may have been repaired since.
  const variant = (product) => (each) =>
    h(
      "div",
      link(each.id, "update_variant", { product_id: product.id, variant_id: each.id }, [
        "price",
        "compare_at_price",
        "sku",
      ]),
      ` ${money(each.price)} `,
      h(
        "small",
        each.sku || "no SKU",
        each.compare_at_price != null && `, was ${money(each.compare_at_price)}`,
        each.cost != null && `, cost ${money(each.cost)}`,
      ),
    );
  const image = (product) => (each) =>
    h(
      "div",
      link(each.id, "update_image_alt_text", { product_id: product.id, image_id: each.id }, ["alt_text"]),
      ` ${each.alt_text_chars}`,
    );
  const product = (row) => [
    link(row.title, "query_product", { product_id: row.id }),
    row.status !== "active" && badge(words(row.status), "warn"),
    h("small", `${row.handle} · ${row.product_type} · ${row.vendor}`),
    h(
      "small",
      `Tags: ${row.tags.length} · Metafields: ${
        Object.keys(row.metafields)
          .filter((key) => row.metafields[key])
          .join(", ") || "none"
      }`,
    ),
  ];
  const test = (row) =>
    (row.criterion ? [row.criterion] : row.rules)
      .map((rule) => `${rule.column} ${rule.relation} ${rule.condition}`)
      .join(" and ");
  const members = (row) => row.members.join(", ") || "none";
  const level =
    (row) =>
    ([place, units]) =>
      h(
        "div",
        link(place, "adjust_inventory", { variant_id: row.variant_id, location_id: place }, ["quantity"]),
        " ",
        h("span", { class: units < 0 && "bad" }, whole(units)),
      );

  const lists = {
    issues: listPanel("Issues", "query_store_health", ask, [
      text("Issue", (row) => `${row.description} ${words(row.rule)}`, {
        cell: (row) => twoLines(row.description, words(row.rule)),
      }),
      text("Category", (row) => words(row.category), MINOR),
      { label: "Repair", numeric: true, cell: fixButton },
    ]),
    products: listPanel(
      "Products",
      "query_products",
      ask,
      [
        text(
          "Product",
          (row) => `${row.title} ${row.handle} ${row.product_type} ${row.vendor} ${row.status}`,
          { cell: product, wide: true },
        ),
        figure("Description", (row) => row.description_chars, whole, {
          cell: (row) => [whole(row.description_chars), h("small.bad", row.description_debris)],
        }),
        figure("SEO title", (row) => row.seo_title_chars, whole),
        figure("SEO text", (row) => row.seo_description_chars, whole),
        {
          label: "Alt text",
          cell: (row) => (row.images.length ? few(row.images, image(row)) : h("small", "no image")),
        },
        text("Variants", (row) => row.variants.map((each) => `${each.id} ${each.sku}`).join(" "), {
          cell: (row) => few(row.variants, variant(row)),
          wide: true,
        }),
      ],
      "Texts are given as their length in characters.",
    ),
    collections: listPanel("Collections", "query_collections", ask, [
      text("Collection", (row) => `${row.title} ${row.id}`, {
        cell: (row) => [
          link(row.title, "query_collection", { collection_id: row.id }),
          h("small", `${row.id} · ${row.kind}`),
        ],
        wide: true,
      }),
      text("Rule or criterion", test, { wide: true }),
      text("Members", members, { cell: (row) => h("div.members", members(row)), wide: true }),
    ]),
    inventory: listPanel("Inventory", "query_inventory", ask, [
      text("Product", (row) => row.product_id),
      text("Variant", (row) => row.variant_id),
      figure("Levels", (row) => Math.min(...Object.values(row.levels)), whole, {
        cell: (row) => Object.entries(row.levels).map(level(row)),
      }),
    ]),
    orders: listPanel("Orders", "query_orders", ask, [
      text("Order", (row) => row.id, {
        cell: (row) => link(row.id, "update_order", { order_id: row.id }, ["fulfillment_status"]),
      }),
      text("Product", (row) => row.product),
      text("Payment", (row) => row.financial_status),
      text("Fulfillment", (row) => row.fulfillment_status),
      figure("Days old", (row) => row.age_days, whole),
    ]),
  };
  const reply = h("pre.json", { tabindex: 0 }, "A product or collection that you open is shown here.");

  /** The server says how each listed issue stands now, and what its record is called. */
  function followIssues() {
    const { answer } = lists.issues;
    if (!answer?.listed) return;
    answer.rows = episode.commentary.details.issues;
    answer.counts = null;
    const unlisted = episode.observation.issues_remaining - answer.rows.filter((row) => !row.fixed).length;
    answer.note = `Your repairs since are ticked off.${unlisted ? ` Ask again to list ${count(unlisted, "new issue")}.` : ""}`;
  }

  /** Keep the last step's answer, and give the label of the tab that shows it. */
  function record(action) {
    const { data } = episode.observation;
    followIssues();
    if (data.product || data.collection) {
      reply.textContent = `As of step ${episode.step}:\n` + json(data.product ?? data.collection);
      return "Record";
    }
    const key = data.counts ? "issues" : Object.keys(lists).find((each) => each in data);
    if (!key) return null;
    const more = data.next_page && { ...action.params, page: data.next_page };
    lists[key].answer = {
      step: episode.step,
      rows: data[key] ?? [],
      counts: data.counts,
      listed: key in data,
      more,
    };
    followIssues();
    return lists[key].label;
  }

  return { record, panels: [...Object.values(lists), { label: "Record", node: reply }] };
}

function listPanel(label, command, ask, columns, note = "") {
  const table = new Table(label, columns, "The answer was empty.");
  const head = h("div.asked");
  const panel = { label, node: h("div", head, table.node), answer: null };
  panel.draw = () => {
    const { answer } = panel;
    const counts = Object.entries(answer?.counts ?? {}).map(([name, left]) =>
      badge(`${words(name)} ${left}`, "warn"),
    );
    const hint =
      answer && !answer.listed
        ? "This task gives only counts: look for the issues in the lists."
        : (answer?.note ?? note);
    head.classList.toggle("unasked", !answer);
    fill(
      head,
      h(
        "p.muted",
        answer
          ? [counts, `As of step ${answer.step}. ${hint}`]
          : "Nothing is known here until you ask, which takes a step.",
      ),
      answer?.more
        ? button("Ask for the next page", () => ask(command, answer.more), { "data-key": "more" })
        : null,
      button(answer ? "Ask again" : `Run ${command}`, () => ask(command), { "data-key": "ask" }),
    );
    table.node.hidden = !answer?.listed;
    table.show(answer?.rows ?? []);
  };
  return panel;
}
