// .ci/run applies this configuration from the repository's root, so it also covers e2e/ and scripts/.
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const globals = Object.fromEntries(["process", "console", "fetch", "URL", "URLSearchParams", "AbortController"].map((name) => [name, "readonly"]));

export default defineConfig(
  { ignores: ["**/dist/", "bin/"] },
  js.configs.recommended,
  typescript.configs.strict,
  { languageOptions: { globals } },
);
