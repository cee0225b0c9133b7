import { Content, Portal, Root, Trigger } from '@radix-ui/react-popover';
import type { LucideIcon } from 'lucide-react';
import { type ReactNode, useState } from 'react';

interface PopoverProps {
  label: string;
  trigger: ReactNode;
  align?: 'start' | 'end';
  children: (close: () => void) => ReactNode;
}

export function Popover({ label, trigger, align = 'start', children }: PopoverProps): ReactNode {
  const [open, setOpen] = useState(false);
  const [opener, setOpener] = useState<HTMLElement | null>(null);
  return (
    <Root open={open} onOpenChange={setOpen}>
      <Trigger ref={setOpener} asChild>
        {trigger}
      </Trigger>
      {/* All that lies outside a modal dialog is inert. */}
      <Portal container={opener?.closest('dialog')}>
        <Content className="popover" aria-label={label} align={align} sideOffset={6} collisionPadding={12}>
          {children(() => setOpen(false))}
        </Content>
      </Portal>
    </Root>
  );
}

interface MenuProps extends Pick<PopoverProps, 'label' | 'trigger'> {
  items: readonly { readonly label: string; readonly icon?: LucideIcon; readonly onClick: () => void }[];
  note?: string;
}

export function Menu({ items, note, ...popover }: MenuProps): ReactNode {
  return (
    <Popover {...popover} align="end">
      {(close) => (
        <div className="menu">
          {items.map(({ label, icon: Icon, onClick }) => (
            <button
              key={label}
              type="button"
              className="item"
              onClick={() => {
                close();
                onClick();
              }}
            >
              {Icon && <Icon className="muted" aria-hidden />}
              {label}
            </button>
          ))}
          {note && <p className="note">{note}</p>}
        </div>
      )}
    </Popover>
  );
}
