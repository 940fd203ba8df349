const controls = document.getElementById("controls");
const list = document.getElementById("cards");
const cards = [...(list?.querySelectorAll("figure") ?? [])];

function compare(key, a, b) {
  if (key === "pair") return a.pair.localeCompare(b.pair);
  return key === "rank" ? 0 : b[key] - a[key];
}

function arrange() {
  const { pair, order, shown } = controls.elements;
  cards.sort((a, b) => compare(order.value, a.dataset, b.dataset) || a.dataset.rank - b.dataset.rank);
  for (const card of cards) card.hidden = pair.value !== "" && card.dataset.pair !== pair.value;
  list.append(...cards);
  shown.value = `${cards.filter((card) => !card.hidden).length} of ${cards.length} shown`;
}

if (controls) {
  controls.addEventListener("change", arrange);
  arrange();
  // A link on the map may lead to a finding that the filter hides.
  for (const link of document.querySelectorAll(".map a")) {
    link.addEventListener("click", () => {
      controls.elements.pair.value = "";
      arrange();
    });
  }
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));
