import js from "@eslint/js";
import globals from "globals";

// Users' text must stay text, so markup is parsed in one place only: `drawing` in dom.js.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }));

export default [
  js.configs.recommended,
  {
    files: ["src/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...markup],
    },
  },
  {
    files: ["tests/**", "bench.js"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
