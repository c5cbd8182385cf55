// Copies or prints one supplier's order by itself.
(() => {
  function copy(button) {
    // Phones open a saved page in ways that do not allow `navigator.clipboard`.
    const put = (event) => {
      event.clipboardData.setData("text/plain", button.dataset.copy);
      event.preventDefault();
    };
    document.addEventListener("copy", put);
    getSelection().selectAllChildren(button); // Safari copies only while something is selected
    const isCopied = document.execCommand("copy");
    getSelection().removeAllRanges();
    document.removeEventListener("copy", put);
    button.parentElement.querySelector("[role=status]").textContent = isCopied ? "Copied" : "Not copied";
  }

  // A phone reports `afterprint` before it has printed, so the choice lasts until the page is next used.
  const forgetChoice = () => document.querySelector(".chosen")?.classList.remove("chosen");
  document.addEventListener("keydown", forgetChoice);
  document.addEventListener("click", ({ target }) => {
    forgetChoice();
    if (target.dataset.copy) copy(target);
    if (target.dataset.print) {
      document.getElementById(target.dataset.print).classList.add("chosen");
      print();
    }
  });

  addEventListener("beforeprint", () => {
    if (document.querySelector(".chosen")) return;
    for (const details of document.querySelectorAll("[id] details")) details.open = true;
  });
})();
