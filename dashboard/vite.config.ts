import { defineConfig } from "vite";

export default defineConfig({
  logLevel: "warn",
  build: {
    outDir: "../brevi/static",
    emptyOutDir: true,
    target: ["chrome123", "firefox128", "safari17.5"],
    license: { fileName: "licences.md" },
    modulePreload: { polyfill: false },
  },
});
