// Appended to a report: replaces the page by what a reader would see of it.
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const boxes = all(".design rect").map((box) => box.getBoundingClientRect());
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const spills = (text) => text.getBBox().width > text.parentNode.querySelector("rect").getBBox().width;
const view = document.getElementById("graph").getBoundingClientRect();
const seen = {
    names: texts(".design g > title"),
    bottlenecks: texts(".design .bottleneck > title"),
    deadlocked: texts(".design .deadlock > title"),
    badges: texts(".source .badge"),
    source: texts(".source td:last-child").join("\n"),
    charts: all(".chart svg").filter((chart) => chart.getBoundingClientRect().width > 300).length,
    marked_in_view: all(".design .bottleneck, .design .deadlock").some((box) => overlap(box.getBoundingClientRect(), view)),
    overlaps: boxes.filter((a) => boxes.some((b) => a !== b && overlap(a, b))).length,
    spills: all(".design text").filter(spills).length,
    least_text_height: Math.min(...all(".design text:not(:empty)").map((text) => text.getBoundingClientRect().height)),
    scrolls_sideways: [document.documentElement, ...all(".pane")].some((pane) => pane.scrollWidth > pane.clientWidth),
    foreign_elements: all("img, link, [src], [href]").length,
};
for (const input of all("input[data-for=kernels]")) {
    input.value = "STEP_17";
    input.dispatchEvent(new Event("input"));
    seen.filtered = texts("#kernels tbody tr:not([hidden]) th");
}
document.documentElement.textContent = `SEEN ${[...new TextEncoder().encode(JSON.stringify(seen))]} `;
