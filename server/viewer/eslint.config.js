import js from "@eslint/js";

export default [
  { ignores: ["vendor"] },
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      "eqeqeq": "error",
      "prefer-const": "error",
      "curly": "error",
      "max-len": ["error", 100],
      // Names and descriptions come from files, and must stay text.
      "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "outerHTML" },
        { property: "insertAdjacentHTML" }],
    },
  },
];
