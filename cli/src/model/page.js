for (const input of document.querySelectorAll("input[data-for]")) {
    input.addEventListener("input", () => {
        for (const row of document.getElementById(input.dataset.for).tBodies[0].rows) {
            row.hidden = !row.cells[0].textContent.toLowerCase().includes(input.value.toLowerCase());
        }
    });
}

// In a large graph, bring what is marked into view.
const pane = document.getElementById("graph");
const marked = pane.querySelector(".deadlock, .bottleneck");
if (marked) pane.scrollTop = marked.getBBox().y - pane.clientHeight / 2;
