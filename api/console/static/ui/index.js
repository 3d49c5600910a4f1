export { confirm, Dialog } from "./dialog.js";
export { Button, Checkbox, Field, Form, Select, useFields } from "./form.js";
export { Badge, Page, Panel, Stat } from "./layout.js";
export { Pager } from "./pager.js";
export { Empty, Failure, Loaded, Loading } from "./states.js";
export { Table } from "./table.js";
export { Tabs } from "./tabs.js";
export { toast } from "./toast.js";
