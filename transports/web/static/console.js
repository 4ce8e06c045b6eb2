// The pages work without this script. It adds buttons that copy.
"use strict";

for (const block of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  const text = block.textContent.trim();
  const button = Object.assign(document.createElement("button"), { className: "quiet small copy", textContent: "Copy" });
  button.onclick = async () => {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  block.prepend(button);
}
