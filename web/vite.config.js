import tailwindcss from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const server = process.env.ONCALL_URL ?? "http://127.0.0.1:8000";

export default defineConfig({
  plugins: [react(), tailwindcss()],
  build: {
    outDir: "../src/oncall_memory/static",
    emptyOutDir: true,
    // The content security policy need not allow data: addresses.
    assetsInlineLimit: 0,
  },
  // Host stays the page's own, since the server refuses an Origin that differs from it.
  server: { proxy: { "/api": { target: server, changeOrigin: false } } },
});
